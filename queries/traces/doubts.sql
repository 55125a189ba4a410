-- Only an error is a doubt. A trace need not say which tools were offered, or how a reply ended.
SELECT
    run_id,
    'error' AS cause,
    end_seq AS seq
FROM endings
WHERE end_reason = 'error'
