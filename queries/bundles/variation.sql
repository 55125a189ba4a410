-- How each agent's runs of one bundle differ: in how many it was `resolved`, how many different `patches` there were,
-- and how many tests had more than one status.
-- grain: setting, task
WITH varying AS (
    SELECT
        settings.setting,
        settings.task,
        test_results.test_id
    FROM test_results
    INNER JOIN settings USING (run_id)
    WHERE test_results.phase = 'candidate'
    GROUP BY ALL
    HAVING count(DISTINCT test_results.status) > 1
),

counted AS (
    SELECT
        setting,
        task,
        count(*) AS tests
    FROM varying
    GROUP BY ALL
)

SELECT
    setting,
    task,
    count(*) AS runs,
    count(*) FILTER (WHERE outcomes.success) AS resolved,
    count(DISTINCT hash(patches.patch)) AS patches,
    coalesce(any_value(counted.tests), 0) AS varying_tests
FROM settings
INNER JOIN outcomes USING (run_id, task)
LEFT JOIN patches USING (run_id)
LEFT JOIN counted USING (setting, task)
WHERE outcomes.analysed
GROUP BY setting, task
