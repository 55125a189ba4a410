-- What each call gave back, as it was delivered.
-- grain: run_id, call_index
SELECT
    run_id,
    call_index,
    seq,
    actor,
    turn,
    outcome,
    error,
    text
FROM events
WHERE type = 'tool_result'
