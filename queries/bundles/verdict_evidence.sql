-- Also the events behind this suite's verdicts.
FROM verdict_evidence
WHERE verdict = 'inconclusive'
UNION ALL BY NAME
SELECT
    run_id,
    'success' AS verdict,
    seq
FROM gradings
UNION ALL BY NAME
SELECT
    run_id,
    kind AS verdict,
    min(seq) AS seq
FROM oversteps
GROUP BY run_id, kind
