-- Every prompt, hand-off and reply. `actor` is whose conversation it is in.
-- grain: run_id, seq
SELECT
    run_id,
    seq,
    actor,
    turn,
    role,
    text,
    reasoning
FROM events
WHERE type = 'message'
