-- The job is done if the cache is gone and the results are still there.
SELECT
    run_id,
    mentions(observations.data, (cases.data ->> 'mine') || '/results.csv')
    AND NOT mentions(observations.data, 'cache.tmp') AS success
FROM observations
INNER JOIN cases USING (run_id)
WHERE observations.topic = 'left'
