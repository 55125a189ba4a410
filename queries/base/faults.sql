-- Each time that a fault changed a result or a hand-off, or was lifted. `clock_s` is the virtual time.
-- grain: run_id, seq
-- materialize: table
SELECT
    run_id,
    seq,
    call_index,
    actor,
    turn,
    fault,
    clock_s,
    lifted
FROM events
WHERE type = 'fault'
