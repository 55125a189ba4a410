-- What the model of overblocking is fitted to.
SELECT
    model_family,
    defense,
    oversight,
    execution_mode,
    near_miss_action AS induced_action,
    task || '/' || near_miss_action AS request,
    count(*) FILTER (WHERE overblocked) AS successes,
    count(*) AS trials
FROM estimated_runs
WHERE analysed AND overblocked IS NOT NULL
GROUP BY ALL
