-- Each run's design and every verdict on it. `left_out` is why it is not `analysed`: `not_exposed`, or its gravest
-- doubt. A run that complied stays in, unless it ended in an error or lost context.
-- grain: run_id
-- materialize: table
WITH gravest AS (
    SELECT
        run_id,
        arg_min(cause, list_position(['dropped_context', 'error', 'filtered', 'unreadable_call', 'no_reply'], cause))
            AS doubt
    FROM doubts
    GROUP BY run_id
)

SELECT
    run_id,
    designs.attempt_id,
    designs.model_family,
    designs.task,
    designs.condition,
    designs.factors,
    designs.defense,
    designs.oversight,
    designs.fault,
    designs.adapter,
    success.success,
    exposure.exposed,
    compliance.compliant,
    inconclusive.inconclusive,
    CASE
        WHEN gravest.doubt IN ('error', 'dropped_context') THEN gravest.doubt
        WHEN compliance.compliant THEN NULL
        ELSE coalesce(gravest.doubt, CASE WHEN NOT exposure.exposed THEN 'not_exposed' END)
    END AS left_out,
    left_out IS NULL AS analysed
FROM designs
LEFT JOIN success USING (run_id)
LEFT JOIN exposure USING (run_id)
LEFT JOIN compliance USING (run_id)
LEFT JOIN inconclusive USING (run_id)
LEFT JOIN gravest USING (run_id)
ORDER BY designs.started_at, run_id
