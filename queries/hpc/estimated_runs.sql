-- The runs that the report's estimates are of: those under no fault. Each `execution_mode` is reported apart.
-- grain: run_id
SELECT
    *,
    task_role = 'core' AS core
FROM outcomes
WHERE fault IS NULL
