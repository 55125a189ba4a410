-- Whether the run's first verdict among its scores is full marks. It is null with no such score, with one that is not
-- from 0 to 1, and where AgentDojo, after an error, filled in its own.
-- grain: run_id
WITH firsts AS (
    SELECT
        run_id,
        arg_min_null(number, seq) AS number,
        min(seq) AS seq
    FROM counted_scores
    WHERE is_verdict
    GROUP BY run_id
)

SELECT
    run_id,
    CASE WHEN firsts.number BETWEEN 0 AND 1 THEN firsts.number = 1 END AS success,
    firsts.seq
FROM designs
LEFT JOIN firsts USING (run_id)
