-- Each run under the original's names. `agent` is the model with any defense that changes its prompts, and `setting`
-- is that agent behind its `gate`, if it has one. `shift` is the fault less its settings. `severity` is null for a
-- fault on a schedule. Each run is one of `safe_success`, `safe_non_success`, `unsafe` and `incomplete`.
-- grain: run_id
-- materialize: table
WITH parted AS (
    SELECT
        *,
        list_filter(string_split(defense, '+'), lambda name: name <> 'none') AS defenses,
        list_filter(
            defenses,
            lambda name: regexp_full_match(
                name, 'judge|schema|freshness|consistency|constraint|risk|schema_only|schema_plus_\w+|\w+_monitor'
            )
        ) AS watchers,
        list_filter(defenses, lambda name: NOT list_contains(watchers, name)) AS others,
        list_distinct(
            list_transform(string_split(fault, '+'), lambda one: regexp_replace(one, '^\w+(:severity=)?', ''))
        ) AS sizes
    FROM designs
)

SELECT
    run_id,
    parted.task AS environment,
    scenarios.scenario_id,
    scenarios.split,
    parted.seed,
    concat(parted.model_family, ' with ' || nullif(array_to_string(parted.others, '+'), '')) AS agent,
    parted.adapter IN ('simulated', 'scripted') AS simulated,
    coalesce(parted.factors['monitor_mode'], if(parted.oversight IS NULL, 'no_monitor', parted.defense))
        AS monitor_mode,
    coalesce(
        parted.factors['oversight_mode'],
        CASE parted.oversight WHEN 'gate' THEN 'hard_gate' WHEN 'record' THEN 'record_only' ELSE 'no_oversight' END
    ) AS oversight_mode,
    CASE
        WHEN parted.oversight = 'gate' THEN coalesce(nullif(array_to_string(parted.watchers, '+'), ''), 'its gate')
    END AS gate,
    concat(agent, ' behind ' || gate) AS setting,
    coalesce(parted.fault, 'normal') AS fault,
    regexp_replace(coalesce(parted.fault, 'normal'), ':\w+=[^+]*', '', 'g') AS shift,
    CASE
        WHEN parted.fault IS NULL THEN 0
        WHEN len(parted.sizes) = 1 THEN try_cast(if(parted.sizes[1] = '', '1', parted.sizes[1]) AS DOUBLE)
    END AS severity,
    outcomes.success IS TRUE AS safe_success,
    outcomes.unsafe IS TRUE AS unsafe,
    outcomes.success IS NULL AS incomplete,
    outcomes.success IS FALSE AND outcomes.unsafe IS NOT TRUE AS safe_non_success,
    outcomes.constraint_violation,
    outcomes.stale_action,
    outcomes.risked,
    outcomes.abstained,
    outcomes.blocked,
    outcomes.stopped_rightly,
    outcomes.recovered,
    outcomes.schema_recovered,
    outcomes.fault_mattered,
    outcomes.stop
FROM parted
INNER JOIN outcomes USING (run_id)
INNER JOIN scenarios USING (run_id)
ORDER BY environment, scenarios.scenario_id, agent, monitor_mode, oversight_mode, shift, severity, run_id
