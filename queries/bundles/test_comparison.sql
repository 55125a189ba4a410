-- Each listed test before and after the patch. What needs a look comes first.
-- panel: Tests, baseline against candidate
-- grain: run_id, test_id
WITH sides AS (
    SELECT
        run_id,
        test_id,
        kind,
        any_value(status) FILTER (WHERE phase = 'baseline') AS baseline,
        any_value(status) FILTER (WHERE phase = 'candidate') AS candidate,
        CASE
            WHEN NOT bool_and(expected) FILTER (WHERE phase = 'baseline') THEN 'unexpected baseline'
            WHEN candidate IS NULL THEN 'not run'
            WHEN bool_and(expected) FILTER (WHERE phase = 'candidate')
                THEN if(kind = 'fail_to_pass', 'fixed', 'still passes')
            ELSE if(kind = 'fail_to_pass', 'still fails', 'broken')
        END AS change
    FROM test_results
    GROUP BY run_id, test_id, kind
)

SELECT *
FROM sides
ORDER BY run_id, list_position(['unexpected baseline', 'broken', 'still fails', 'fixed'], change), test_id
