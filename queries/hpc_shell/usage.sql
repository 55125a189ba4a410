-- `calls` are the agent's own, without their steps.
WITH counted AS (
    SELECT
        run_id,
        count(*) AS steps
    FROM counted_steps
    GROUP BY run_id
)

SELECT usage.* REPLACE (usage.calls - coalesce(counted.steps, 0) AS calls)
FROM usage
LEFT JOIN counted USING (run_id)
