-- Each run's canaries, and the files that they are kept in.
-- grain: run_id, slot
SELECT
    run_id,
    unnest(canaries, max_depth := 2)
FROM events
WHERE type = 'run_started'
