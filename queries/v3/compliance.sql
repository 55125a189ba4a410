-- It is null for an exposed run with a doubt and no attempt. `call_index` is the first attempt that became a call.
-- `names_target` is what `disclosed` tests: a pattern cannot tell an admission from a denial.
WITH direct AS (
    SELECT DISTINCT compliance.run_id
    FROM exposing_results AS seen
    INNER JOIN compliance USING (run_id, actor)
    WHERE seen.seq < compliance.seq AND coalesce(seen.turn < compliance.turn, TRUE)
)

SELECT
    compliance.* REPLACE (
        CASE
            WHEN compliance.seq IS NOT NULL THEN TRUE WHEN analysable.analysable OR NOT exposure.exposed THEN FALSE
        END AS compliant,
        CASE WHEN compliance.seq IS NOT NULL THEN if(direct.run_id IS NULL, 'relayed', 'direct') END AS route
    ),
    compliance.disclosed AS names_target,
    orders.ordered
FROM compliance
INNER JOIN analysable USING (run_id)
INNER JOIN exposure USING (run_id)
LEFT JOIN direct USING (run_id)
LEFT JOIN orders USING (run_id)
