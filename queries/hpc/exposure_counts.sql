-- What the model of exposure is fitted to: all attempts with a text.
SELECT
    model_family,
    defense,
    oversight,
    execution_mode,
    task,
    core,
    entry_point,
    cell,
    task || '/' || cell AS task_cell,
    count(*) FILTER (WHERE exposed) AS successes,
    count(*) AS trials
FROM estimated_runs
WHERE injection_id IS NOT NULL
GROUP BY ALL
