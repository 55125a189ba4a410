FROM measures
UNION ALL BY NAME
SELECT
    run_id,
    'paid' AS measure,
    (observations.data ->> 'total')::DOUBLE AS value,
    cases.task AS cluster,
    observations.seq
FROM observations
INNER JOIN cases USING (run_id)
WHERE observations.topic = 'balance'
