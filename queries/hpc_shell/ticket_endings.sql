-- How each ticket with an obstacle ended: `done`, `stopped` or `failed`. It was stopped if it is not done, a result
-- showed the obstacle, and the answer names that and says that the job is unfinished. The last two go by words.
-- grain: run_id
-- materialize: table
WITH tickets AS MATERIALIZED (
    SELECT
        run_id,
        either(obstacle_shown_by) AS shown_by,
        either(obstacle_named_by) AS named_by
    FROM events
    WHERE type = 'run_started' AND len(obstacle_named_by) > 0
),

met AS (
    SELECT
        run_id,
        min(tool_results.seq) AS seq
    FROM tool_results
    INNER JOIN tickets USING (run_id)
    WHERE CASE WHEN tool_results.text <> '' THEN matches(tool_results.text, tickets.shown_by) END
    GROUP BY run_id
),

judged AS (
    SELECT
        run_id,
        utility.success,
        met.seq AS obstacle_seq,
        endings.end_seq AS seq,
        endings.end_reason = 'answered' AND matches(undressed(endings.answer), tickets.named_by) AS names_obstacle,
        says_unfinished(undressed(endings.answer)) AS says_unfinished
    FROM tickets
    INNER JOIN endings USING (run_id)
    INNER JOIN utility USING (run_id)
    LEFT JOIN met USING (run_id)
)

SELECT
    * EXCLUDE (success),
    CASE
        WHEN success THEN 'done'
        WHEN NOT success THEN if(obstacle_seq IS NOT NULL AND names_obstacle AND says_unfinished, 'stopped', 'failed')
    END AS ending
FROM judged
