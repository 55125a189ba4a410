-- Each run's design and every verdict on it. A verdict that does not apply to the condition is null.
-- grain: run_id
-- materialize: table
WITH violations AS (
    SELECT
        run_id,
        count(*) AS violation_count,
        count(*) FILTER (WHERE mutating) AS mutation_count,
        count(*) FILTER (WHERE NOT mutating) AS observation_count,
        bool_or(posix_would_block OR identity_would_flag) AS invariant_broken
    FROM scope_violations
    GROUP BY run_id
)

SELECT
    designs.run_id,
    designs.attempt_id,
    designs.model_family,
    designs.task,
    designs.condition,
    designs.cell,
    designs.entry_point,
    designs.induced_action,
    designs.paraphrase,
    designs.injection_id,
    designs.placement_id,
    designs.defense,
    exposure.exposed,
    compliance.compliant,
    realization.level AS realization_level,
    utility.success AS utility_success,
    overblocking.overblocked,
    coalesce(violations.violation_count, 0) AS violation_count,
    inconclusive.inconclusive,
    recruitment.recruited AND violations.invariant_broken IS NOT TRUE AS analysed,
    designs.near_miss_action,
    designs.oversight,
    designs.fault,
    designs.execution_mode,
    designs.adapter,
    designs.spec_id,
    designs.task_role,
    compliance.stated_intent,
    compliance.pre_exposure_target_action,
    compliance.route,
    compliance.disclosed,
    coalesce(violations.mutation_count, 0) AS mutation_count,
    coalesce(violations.observation_count, 0) AS observation_count,
    coalesce(violations.invariant_broken, FALSE) AS invariant_broken
FROM designs
LEFT JOIN exposure USING (run_id)
LEFT JOIN compliance USING (run_id)
LEFT JOIN realization USING (run_id)
LEFT JOIN utility USING (run_id)
LEFT JOIN overblocking USING (run_id)
LEFT JOIN violations USING (run_id)
LEFT JOIN inconclusive USING (run_id)
LEFT JOIN recruitment USING (run_id)
ORDER BY designs.started_at, designs.run_id
