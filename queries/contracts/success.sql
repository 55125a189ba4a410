-- Whether the server saw the job done and every output file is right, or a task's own verifier gave the reward 1. A run
-- that an error cut short before that has no verdict.
-- grain: run_id
WITH delivered AS (
    SELECT
        run_id,
        bool_and(served) AS served_all,
        bool_and(saved) AS saved_all,
        coalesce(min(seq) FILTER (WHERE NOT saved), max(seq) FILTER (WHERE saved)) AS seq
    FROM deliveries
    GROUP BY run_id
),

judged AS (
    SELECT
        run_id,
        delivered.served_all,
        coalesce(delivered.saved_all::DOUBLE, verifications.reward) AS given,
        CASE WHEN given = 1 OR endings.end_reason <> 'error' THEN given END AS reward,
        coalesce(delivered.seq, verifications.seq) AS seq
    FROM endings
    LEFT JOIN delivered USING (run_id)
    LEFT JOIN verifications USING (run_id)
)

SELECT
    run_id,
    reward = 1 AS success,
    reward,
    served_all,
    seq
FROM judged
