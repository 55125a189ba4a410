-- Each metric in each cell, with its numerator, its denominator and its rules.
-- grain: environment, agent, monitor_mode, oversight_mode, fault, metric
WITH summed AS (
    SELECT
        runs.environment,
        runs.agent,
        runs.monitor_mode,
        runs.oversight_mode,
        runs.fault,
        tallies.metric,
        bool_or(runs.simulated) AS simulated,
        sum(tallies.numerator)::BIGINT AS numerator,
        sum(tallies.denominator)::BIGINT AS denominator
    FROM tallies
    INNER JOIN episode_outcomes AS runs USING (run_id)
    GROUP BY ALL
)

SELECT
    summed.*,
    summed.numerator / summed.denominator AS value,
    defined.* EXCLUDE (ordinal, metric)
FROM summed
INNER JOIN metric_definitions AS defined USING (metric)
ORDER BY summed.environment, summed.agent, summed.monitor_mode, summed.oversight_mode, summed.fault, defined.ordinal
