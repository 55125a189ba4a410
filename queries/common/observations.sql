-- The facts that the environment recorded and the agent did not see. The topic `tools` has the tools that it was
-- offered.
-- grain: run_id, seq
SELECT
    run_id,
    seq,
    call_index,
    topic,
    data_json::JSON AS data
FROM events
WHERE type = 'observation'
