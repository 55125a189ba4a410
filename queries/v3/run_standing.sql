-- The cause is that of `outcomes`.
SELECT
    run_standing.* REPLACE (
        CASE WHEN NOT outcomes.analysed THEN coalesce(outcomes.left_out, run_standing.left_out) END AS left_out
    )
FROM run_standing
INNER JOIN outcomes USING (run_id)
