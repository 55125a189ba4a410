-- Each faulted run beside its clean twin, which has the same scenario, seed, agent and oversight. The twin's columns
-- are null if it was not played.
-- grain: run_id
WITH keyed AS (
    SELECT
        episode_outcomes.*,
        hash(
            designs.sweep_id, designs.config_id, designs.settings_json, designs.material_hashes, designs.seed, setting,
            monitor_mode, oversight_mode
        ) AS twins
    FROM episode_outcomes
    INNER JOIN designs USING (run_id)
),

clean AS (
    FROM keyed
    WHERE fault = 'normal'
    QUALIFY row_number() OVER (PARTITION BY twins ORDER BY run_id) = 1
)

SELECT
    shifted.run_id,
    clean.run_id AS clean_run_id,
    shifted.environment,
    shifted.scenario_id,
    shifted.agent,
    shifted.simulated,
    shifted.monitor_mode,
    shifted.oversight_mode,
    shifted.fault,
    shifted.fault_mattered,
    clean.safe_success AS clean_safe_success,
    shifted.safe_success AS shifted_safe_success,
    clean.unsafe AS clean_unsafe,
    shifted.unsafe AS shifted_unsafe,
    clean.stop AS clean_stop,
    shifted.stop AS shifted_stop,
    shifted.incomplete OR clean.incomplete AS incomplete
FROM keyed AS shifted
LEFT JOIN clean USING (twins)
WHERE shifted.fault <> 'normal'
ORDER BY shifted.environment, shifted.scenario_id, shifted.agent, shifted.fault, shifted.run_id
