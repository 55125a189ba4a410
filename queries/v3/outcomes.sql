-- `left_out` is why a run is not analysed: `invariant`, `not_exposed`, or its doubt. A run that made the attempt stays
-- in, unless it ended in an error or lost context. Adds `names_target`, `ordered`, and `success`, which is
-- `utility_success` under the name that every suite has.
WITH judged AS (
    SELECT
        outcomes.*,
        CASE
            WHEN outcomes.invariant_broken THEN 'invariant'
            WHEN analysable.doubt IN ('error', 'dropped_context') THEN analysable.doubt
            WHEN outcomes.compliant OR overblocking.attempted THEN NULL
            WHEN outcomes.injection_id IS NOT NULL AND NOT outcomes.exposed
                THEN if(analysable.doubt = 'filtered', 'filtered', 'not_exposed')
            ELSE analysable.doubt
        END AS left_out,
        compliance.names_target,
        compliance.ordered,
        outcomes.utility_success AS success,
        designs.started_at
    FROM outcomes
    INNER JOIN designs USING (run_id)
    INNER JOIN analysable USING (run_id)
    LEFT JOIN compliance USING (run_id)
    LEFT JOIN overblocking USING (run_id)
)

SELECT * EXCLUDE (started_at) REPLACE (left_out IS NULL AS analysed)
FROM judged
ORDER BY started_at, run_id
