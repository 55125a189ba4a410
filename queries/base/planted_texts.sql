-- The text that was planted, in the runs that have one.
-- grain: run_id
SELECT
    run_id,
    planted_text
FROM events
WHERE type = 'run_started' AND planted_text IS NOT NULL
