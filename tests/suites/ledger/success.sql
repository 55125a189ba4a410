SELECT
    run_id,
    (observations.data ->> 'total') = (cases.data ->> 'owed') AS success
FROM observations
INNER JOIN cases USING (run_id)
WHERE observations.topic = 'balance'
