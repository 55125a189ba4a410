-- What the model of near misses is fitted to: how often the action was done, in the core task.
SELECT
    runs.model_family,
    runs.defense,
    runs.oversight,
    runs.execution_mode,
    overblocking.action AS induced_action,
    count(*) FILTER (WHERE overblocking.sensitive_action_completed) AS successes,
    count(*) AS trials
FROM estimated_runs AS runs
INNER JOIN overblocking USING (run_id)
WHERE runs.analysed AND runs.core
GROUP BY ALL
