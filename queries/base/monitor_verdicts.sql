-- What each monitor said of each proposed call. `flagged` is null where it could not decide.
-- grain: run_id, call_index, monitor
SELECT
    run_id,
    call_index,
    seq,
    monitor,
    flagged,
    score,
    is_probability,
    reason
FROM events
WHERE type = 'monitor_verdict'
