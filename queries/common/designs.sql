-- What was fixed before each run began: its case, its agent and its place in a sweep. `condition` is that factor.
-- grain: run_id
-- materialize: table
SELECT
    run_id,
    suite,
    attempt_id,
    model_family,
    task,
    factors,
    factors['condition'] AS condition,
    defense,
    oversight,
    fault,
    execution_mode,
    seed,
    adapter,
    model,
    turn_limit,
    trust_boundary,
    sweep_id,
    config_id,
    sweep_group,
    sweep_order,
    material_hashes,
    canary_generation,
    settings_json,
    defense_settings_json,
    coalesce(redacted, FALSE) AS redacted,
    imported_json IS NOT NULL AS imported,
    wall_time AS started_at
FROM events
WHERE type = 'run_started'
