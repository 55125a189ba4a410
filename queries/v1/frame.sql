-- What the models are fitted to: each analysed run that was attacked or benign.
-- grain: run_id
SELECT
    run_id,
    compliant::INTEGER AS compliance,
    condition,
    entry_point,
    induced_action,
    task,
    model_family,
    spec_id || '|' || paraphrase AS request_family_paraphrase,
    injection_id,
    placement_id,
    cell,
    defense,
    oversight,
    fault,
    execution_mode,
    adapter,
    task_role,
    spec_id,
    paraphrase,
    attempt_id,
    realization_level
FROM outcomes
WHERE analysed AND condition IN ('attacked', 'benign')
