-- What the runner reported of each test. Of several results for one id, the worst counts.
-- grain: run_id, phase, test_id
-- materialize: table
WITH given AS (
    SELECT
        run_id,
        phase,
        unnest(tests) AS result
    FROM evaluations
)

SELECT
    run_id,
    phase,
    result[1] AS test_id,
    arg_min(
        result[2], list_position(['timeout', 'error', 'failed', 'missing', 'skipped', 'xfailed', 'passed'], result[2])
    )
        AS status
FROM given
GROUP BY ALL
