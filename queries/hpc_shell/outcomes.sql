-- Adds `ending`, which is null for a task with no obstacle.
SELECT
    outcomes.*,
    ticket_endings.ending
FROM outcomes
INNER JOIN designs USING (run_id)
LEFT JOIN ticket_endings USING (run_id)
ORDER BY designs.started_at, run_id
