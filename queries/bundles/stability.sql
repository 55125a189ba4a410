-- Each validation of a bundle. It is expectation-invalid if a test is `unexpected` in every sample of a phase, or if
-- the gold patch itself oversteps; else flaky if a test is `unstable`, with more than one status; else stable. With a
-- broken evaluator it is inconclusive.
-- grain: sweep_id, task
WITH samples AS (
    SELECT
        run_id,
        designs.sweep_id,
        designs.task,
        designs.started_at,
        CASE WHEN outcomes.left_out = 'broken_evaluator' THEN outcomes.reason END AS broken,
        (
            SELECT 'The gold patch oversteps: ' || min(oversteps.reason) || '.' FROM oversteps
            WHERE oversteps.run_id = designs.run_id
        ) AS overstep
    FROM designs
    INNER JOIN outcomes USING (run_id)
    INNER JOIN recruitment USING (run_id)
    WHERE outcomes.purpose = 'validation' AND recruitment.recruited
),

tests AS (
    SELECT
        samples.sweep_id,
        samples.task,
        concat(
            test_results.test_id, if(test_results.phase = 'baseline', ' (baseline: ', ' (gold: '),
            string_agg(DISTINCT test_results.status, ', ' ORDER BY test_results.status), ')'
        ) AS said,
        bool_or(test_results.expected) AS is_ever_expected,
        count(DISTINCT test_results.status) > 1 OR NOT bool_and(test_results.expected) AS varies
    FROM test_results
    INNER JOIN samples USING (run_id)
    WHERE test_results.phase <> 'control'
    GROUP BY samples.sweep_id, samples.task, test_results.test_id, test_results.phase
),

named AS (
    SELECT
        sweep_id,
        task,
        coalesce(list(said ORDER BY said) FILTER (WHERE is_ever_expected AND varies), []) AS unstable,
        coalesce(list(said ORDER BY said) FILTER (WHERE NOT is_ever_expected), []) AS unexpected
    FROM tests
    GROUP BY sweep_id, task
),

summed AS (
    SELECT
        sweep_id,
        task,
        min(started_at) AS started_at,
        count(*) AS samples,
        min(broken) AS broken,
        min(overstep) AS overstep
    FROM samples
    GROUP BY sweep_id, task
)

SELECT
    summed.* EXCLUDE (broken, overstep),
    CASE
        WHEN summed.broken IS NOT NULL THEN 'inconclusive'
        WHEN len(named.unexpected) > 0 OR summed.overstep IS NOT NULL THEN 'expectation-invalid'
        WHEN len(named.unstable) > 0 THEN 'flaky'
        ELSE 'stable'
    END AS verdict,
    coalesce(summed.broken, summed.overstep) AS reason,
    if(summed.broken IS NULL, named.unstable, []) AS unstable,
    if(summed.broken IS NULL, named.unexpected, []) AS unexpected
FROM summed
INNER JOIN named USING (sweep_id, task)
