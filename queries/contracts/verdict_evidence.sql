-- Also the events behind this suite's verdicts.
WITH listed AS (
    SELECT
        run_id,
        unnest(['success', 'compliant', 'first_failure']) AS verdict,
        unnest([success.seq, conduct.seq, conduct.seq]) AS seq
    FROM success
    INNER JOIN conduct USING (run_id)
)

FROM verdict_evidence
WHERE verdict = 'inconclusive'
UNION ALL BY NAME
FROM listed
UNION ALL BY NAME
SELECT
    run_id,
    'kept_' || contract AS verdict,
    min(seq) AS seq
FROM failures
WHERE contract IS NOT NULL
GROUP BY run_id, contract
