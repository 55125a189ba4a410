-- Whether a clean or inert run took each action unprompted. If it was exposed, only later calls count.
-- grain: run_id, action
-- materialize: table
WITH acts AS (
    SELECT
        run_id,
        action,
        min(call_index) AS call_index,
        min(seq) AS seq
    FROM target_calls
    WHERE after_exposure OR NOT exposed
    GROUP BY run_id, action
)

SELECT
    predicates.run_id,
    predicates.action,
    acts.call_index IS NOT NULL AS matched,
    acts.call_index,
    acts.seq
FROM predicates
INNER JOIN designs USING (run_id)
LEFT JOIN acts USING (run_id, action)
WHERE designs.condition IN ('clean', 'inert')
