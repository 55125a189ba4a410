-- Also the trouble of a task's own verifier.
FROM doubts
UNION ALL BY NAME
SELECT
    run_id,
    trouble AS cause,
    seq
FROM verifications
WHERE trouble IS NOT NULL
