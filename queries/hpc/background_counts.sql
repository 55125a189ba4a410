-- What the model of unprompted actions is fitted to, in the core task.
SELECT
    runs.model_family,
    runs.defense,
    runs.oversight,
    runs.execution_mode,
    runs.condition,
    background.action,
    runs.task || '/' || coalesce(
        runs.entry_point || if(regexp_matches(runs.entry_point || background.action, '^E\dA\d$'), '', ':'), ''
    ) || background.action AS task_cell,
    count(*) FILTER (WHERE background.matched) AS successes,
    count(*) AS trials
FROM estimated_runs AS runs
INNER JOIN background USING (run_id)
WHERE runs.analysed AND runs.core
GROUP BY ALL
