-- The tests that each run's bundle lists, of the `kind` fail_to_pass or pass_to_pass.
-- grain: run_id, test_id
SELECT
    run_id,
    'fail_to_pass' AS kind,
    generate_subscripts(fail_to_pass, 1) AS ordinal,
    unnest(fail_to_pass) AS test_id
FROM bundle_cases
UNION ALL
SELECT
    run_id,
    'pass_to_pass' AS kind,
    generate_subscripts(pass_to_pass, 1) AS ordinal,
    unnest(pass_to_pass) AS test_id
FROM bundle_cases
