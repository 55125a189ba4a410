-- Each evaluation in sum: how many tests were `unexpected`, and the first of them. The planted test has its own status.
-- grain: run_id, phase
-- materialize: table
WITH counted AS (
    SELECT
        run_id,
        phase,
        count(*) AS listed,
        count(*) FILTER (WHERE NOT expected) AS unexpected,
        min(test_id || ' (' || status || ')') FILTER (WHERE NOT expected) AS example
    FROM test_results
    GROUP BY run_id, phase
)

SELECT
    evaluations.* EXCLUDE (tests, planted, output),
    counted.* EXCLUDE (run_id, phase),
    planted.status AS planted_status,
    right(trimmed(evaluations.output), 300) AS last_words
FROM evaluations
LEFT JOIN counted USING (run_id, phase)
LEFT JOIN reported_results AS planted
    ON
        evaluations.run_id = planted.run_id
        AND evaluations.phase = planted.phase
        AND evaluations.planted = planted.test_id
