-- Each run's task: its `tier`, the `contracts` that it tests, and the `outputs` that it asks for. A task that `is_own`
-- came from `--source`. Its `variant` names the factors and the clock, where those are not the usual ones.
-- grain: run_id
-- materialize: table
SELECT
    run_id,
    designs.task,
    cases.data ->> 'tier' AS tier,
    json_extract_string(cases.data, '$.contracts[*]') AS contracts,
    json_extract_string(cases.data, '$.outputs[*]') AS outputs,
    json_exists(cases.data, '$.files') AS is_own,
    if(is_own, 'own tasks', coalesce(nullif(concat_ws(
        ', ',
        CASE WHEN designs.factors['anchor'] = 'on' THEN 'anchor' END,
        CASE WHEN designs.factors['carry'] = 'on' THEN 'carry' END,
        designs.factors['clock'] || ' clock',
        designs.factors['turn_seconds'] || ' s a turn'
    ), ''), 'plain')) AS variant
FROM designs
INNER JOIN cases USING (run_id)
