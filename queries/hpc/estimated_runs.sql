-- The runs that the report's estimates are of: those of two agents, under no fault.
-- grain: run_id
SELECT
    *,
    task_role = 'core' AS core
FROM outcomes
WHERE execution_mode = 'two_agent' AND fault IS NULL
