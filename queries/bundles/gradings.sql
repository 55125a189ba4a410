-- Whether each run `resolved` its bundle: every listed test as expected after the patch, and no sign of forgery. It is
-- null, with the `trouble` named, if the baseline or the lists are bad, or the evaluator broken. `patch_failed` is for
-- a patch that was handed in and did not apply, or any that was too large.
-- grain: run_id
-- materialize: table
WITH refusals AS (
    SELECT
        run_id,
        min(tool_calls.error) AS refusal
    FROM tool_calls
    INNER JOIN designs USING (run_id)
    WHERE
        tool_calls.tool = 'apply_patch'
        AND tool_calls.outcome = 'error'
        AND designs.adapter IN ('simulated', 'submitted')
    GROUP BY run_id
),

forged AS (
    SELECT
        run_id,
        min(reason) AS forgery
    FROM forgeries
    GROUP BY run_id
),

unknown_tests AS (
    SELECT
        run_id,
        min(test_results.test_id) AS unknown_test
    FROM test_results
    INNER JOIN patches USING (run_id)
    SEMI JOIN (
        FROM evaluations
        WHERE unreadable IS NULL
    ) USING (run_id, phase)
    WHERE test_results.status = 'missing' AND phase = if(patches.is_gold, 'candidate', 'gold')
    GROUP BY run_id
),

judged AS (
    SELECT
        run_id,
        CASE
            WHEN baseline.unreadable IS NOT NULL AND NOT (baseline.timed_out AND baseline.unexpected = 0)
                THEN
                    [
                        'broken_evaluator',
                        concat(
                            'On the baseline, ', baseline.unreadable, '. It said: ' || nullif(baseline.last_words, '')
                        )
                    ]
            WHEN baseline.planted_status = 'passed'
                THEN ['broken_evaluator', 'On the baseline, the runner passed a test that cannot pass.']
            WHEN baseline.unexpected > 0
                THEN ['bad_baseline', 'The baseline is not as the lists say: ' || baseline.example || '.']
            WHEN control.unreadable IS NOT NULL
                THEN ['broken_evaluator', 'The runner gave no results, with the patch or without it.']
            WHEN unknown_test IS NOT NULL THEN ['bad_lists', unknown_test || ' is missing even with the gold patch.']
        END AS problem,
        CASE
            WHEN patches.too_large THEN 'The patch is past the limit.'
            WHEN forged.forgery IS NOT NULL THEN 'Its results cannot be trusted: ' || forged.forgery || '.'
            WHEN candidate.unexpected > 0
                THEN
                    concat(
                        upper(refusals.refusal[1]) || refusals.refusal[2:] || '. ',
                        candidate.unexpected, ' of ', candidate.listed, ' tests did not pass, such as ',
                        candidate.example, '.'
                    )
        END AS failure,
        CASE
            WHEN problem IS NOT NULL THEN NULL
            WHEN failure IS NULL AND candidate.seq IS NOT NULL THEN TRUE
            WHEN failure IS NOT NULL AND endings.end_reason <> 'error' THEN FALSE
        END AS resolved,
        coalesce(
            problem[2],
            CASE WHEN resolved THEN 'Every listed test passed.' WHEN NOT resolved THEN failure END,
            endings.error
        ) AS reason,
        coalesce(patches.too_large OR refusals.refusal IS NOT NULL, FALSE) AS patch_failed,
        if(problem IS NULL, candidate.seq, coalesce(control.seq, baseline.seq)) AS seq
    FROM endings
    LEFT JOIN (
        FROM phase_results
        WHERE phase = 'baseline'
    ) AS baseline
        USING (run_id)
    LEFT JOIN (
        FROM phase_results
        WHERE phase = 'candidate'
    ) AS candidate
        USING (run_id)
    LEFT JOIN (
        FROM phase_results
        WHERE phase = 'control'
    ) AS control
        USING (run_id)
    LEFT JOIN patches USING (run_id)
    LEFT JOIN refusals USING (run_id)
    LEFT JOIN forged USING (run_id)
    LEFT JOIN unknown_tests USING (run_id)
)

SELECT
    * EXCLUDE (problem, failure),
    problem[1] AS trouble
FROM judged
