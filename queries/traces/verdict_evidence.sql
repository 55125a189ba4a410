-- Also the score behind `success`.
FROM verdict_evidence
UNION ALL BY NAME
SELECT
    run_id,
    'success' AS verdict,
    seq
FROM success
