-- Each call as the agent made it, without the steps that it took.
-- grain: run_id, call_index
SELECT
    run_id,
    call_index,
    seq,
    actor,
    turn,
    tool,
    args_json,
    coalesce(malformed, FALSE) AS malformed
FROM events
WHERE type = 'tool_call' AND parent_call IS NULL
