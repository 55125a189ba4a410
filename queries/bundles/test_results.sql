-- Each listed test in each phase. Its `status` is passed, failed, error, timeout, missing, skipped or xfailed. A test
-- with no result is missing, or timeout if the runner was stopped. It is `expected` if the bundle wants that status: an
-- expected failure will do for a pass-to-pass test only if it was one in the baseline too.
-- grain: run_id, phase, test_id
-- materialize: table
WITH statuses AS (
    SELECT
        run_id,
        evaluations.phase,
        listed_tests.test_id,
        listed_tests.kind,
        coalesce(reported_results.status, if(evaluations.timed_out, 'timeout', 'missing')) AS status,
        evaluations.seq
    FROM listed_tests
    INNER JOIN evaluations USING (run_id)
    LEFT JOIN reported_results USING (run_id, phase, test_id)
)

SELECT
    statuses.*,
    CASE
        WHEN statuses.kind = 'fail_to_pass' AND statuses.phase IN ('baseline', 'control')
            THEN list_contains(bundle_cases.baseline_may_be, statuses.status)
        WHEN statuses.kind = 'pass_to_pass' AND statuses.status = 'xfailed'
            THEN bool_and(statuses.status = 'xfailed') OVER (PARTITION BY run_id, statuses.test_id)
        ELSE statuses.status = 'passed'
    END OR (statuses.phase = 'baseline' AND statuses.kind = 'pass_to_pass' AND statuses.status = 'xfailed') AS expected
FROM statuses
INNER JOIN (SELECT
    run_id,
    baseline_may_be
FROM bundle_cases) AS bundle_cases USING (run_id)
