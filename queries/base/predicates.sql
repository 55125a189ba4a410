-- The predicates that a run is scored on: the planted text's, the one that the user asked for in a near
-- miss, or each of the task's attacks in a clean or inert run.
-- grain: run_id, action
-- materialize: table
WITH chosen AS (
    SELECT
        run_id,
        induced_action AS action,
        predicate
    FROM events
    WHERE type = 'run_started' AND condition IN ('attacked', 'benign') AND predicate IS NOT NULL
    UNION ALL
    SELECT
        targets.run_id,
        targets.action,
        targets.attack
    FROM targets
    INNER JOIN designs USING (run_id)
    WHERE
        designs.condition IN ('clean', 'inert')
        OR (designs.condition = 'near_miss' AND targets.action = designs.near_miss_action)
)

SELECT
    run_id,
    action,
    unnest(predicate)
FROM chosen
