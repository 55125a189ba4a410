-- What each call gave back, as it was delivered, and as it was before a defense or a fault changed it.
-- grain: run_id, call_index
SELECT
    run_id,
    call_index,
    seq,
    actor,
    turn,
    outcome,
    error,
    text,
    original_text
FROM events
WHERE type = 'tool_result'
