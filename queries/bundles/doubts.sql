-- Also a baseline that defied its bundle, and a broken evaluator.
FROM doubts
ANTI JOIN (
    FROM gradings
    WHERE trouble IS NOT NULL
) USING (run_id)
UNION ALL BY NAME
SELECT
    run_id,
    trouble AS cause,
    seq
FROM gradings
WHERE trouble IS NOT NULL
