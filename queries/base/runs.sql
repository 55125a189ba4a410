-- Each run's design, with its answer and how it ended.
-- grain: run_id
SELECT
    designs.*,
    endings.* EXCLUDE (run_id)
FROM endings
INNER JOIN designs USING (run_id)
