-- How each run ended.
-- grain: run_id
SELECT
    run_id,
    answer,
    end_reason,
    raw_stop,
    error,
    turns,
    seq AS end_seq,
    wall_time AS finished_at
FROM events
WHERE type = 'run_finished'
