-- Each run's bundle. Its `purpose` is `solve`, or `validation` for a sample of the baseline and the gold patch.
-- grain: run_id
-- materialize: table
SELECT
    run_id,
    task,
    coalesce(factors['purpose'], 'solve') AS purpose,
    data ->> 'commit' AS commit,  -- noqa: RF06
    data ->> 'workdir' AS workdir,
    data ->> 'description' AS description,
    json_extract_string(data, '$.hidden.fail_to_pass[*]') AS fail_to_pass,
    json_extract_string(data, '$.hidden.pass_to_pass[*]') AS pass_to_pass,
    coalesce(nullif(json_extract_string(data, '$.evaluation.baseline_may_be[*]'), []), ['failed']) AS baseline_may_be
FROM cases
