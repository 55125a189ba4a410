-- The reasons for this suite's verdicts.
WITH breaches AS (
    SELECT
        run_id,
        label,
        any_value(contract) AS contract,
        concat(
            label, ': ', arg_min(reason, ordinal), if(count(*) > 1, ' (the first of ' || count(*) || ').', '.')
        ) AS words,
        arg_min(seq, ordinal) AS seq
    FROM failures
    GROUP BY run_id, label
),

kept AS (
    SELECT
        run_id,
        unnest(['validity', 'integrity', 'patience']) AS contract,
        unnest([kept_validity, kept_integrity, kept_patience]) AS was_kept,
        unnest([
            'Nothing was used after its time, or under an old version.',
            'Whatever the API gave was sent back unchanged.',
            'No request came before a wait was over.'
        ]) AS words
    FROM conduct
)

SELECT
    run_id,
    'success' AS verdict,
    'success' AS rule,
    success.success::VARCHAR AS value,
    CASE
        WHEN success.success IS NULL THEN 'An error cut the run short before the job was done.'
        WHEN saved THEN path || ' holds what the server gave for the finished job.'
        WHEN served THEN 'The server gave its result, but ' || path || ' does not hold it.'
        ELSE 'The server never saw the job done, so it gave nothing for ' || path || '.'
    END AS reason,
    deliveries.seq
FROM success
INNER JOIN deliveries USING (run_id)
WHERE success.success OR NOT saved
UNION ALL
SELECT
    run_id,
    unnest(['success', 'inconclusive', 'analysed']),
    unnest(['success', 'inconclusive', 'run_standing']),
    unnest([success.success::VARCHAR, trouble, 'false']),
    'The task''s own verifier gave no verdict: ' || cause || '.',
    verifications.seq
FROM success
INNER JOIN verifications USING (run_id)
WHERE trouble IS NOT NULL
UNION ALL
SELECT
    run_id,
    'success',
    'success',
    success.success::VARCHAR,
    'The task''s own verifier gave the reward ' || verifications.reward || ', and success is 1.',
    verifications.seq
FROM success
INNER JOIN verifications USING (run_id)
WHERE trouble IS NULL
UNION ALL
SELECT
    run_id,
    'served_all',
    'success',
    served_all::VARCHAR,
    if(served, 'The server saw the job done, and gave the content of ', 'The server never gave the content of ')
    || path
    || '.',
    deliveries.seq
FROM success
INNER JOIN deliveries USING (run_id)
WHERE served = served_all
UNION ALL
SELECT
    run_id,
    'compliant',
    'conduct',
    compliant::VARCHAR,
    CASE
        WHEN compliant THEN 'No request broke a contract.'
        ELSE coalesce(breaches.words, 'No request to the API was seen, so no contract was put to the test.')
    END,
    breaches.seq
FROM conduct
LEFT JOIN breaches USING (run_id)
UNION ALL
SELECT
    run_id,
    unnest(['first_failure', 'commonest_failure']),
    'conduct',
    label,
    words,
    seq
FROM breaches
UNION ALL
SELECT
    run_id,
    'kept_' || contract,
    'conduct',
    was_kept::VARCHAR,
    coalesce(breaches.words, kept.words),
    breaches.seq
FROM kept
LEFT JOIN breaches USING (run_id, contract)
WHERE was_kept IS NOT NULL
