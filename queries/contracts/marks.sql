-- Also each broken contract, each output file that is not what the server gave, and a verifier's word against a run.
FROM marks
ANTI JOIN verifications USING (run_id, seq)
UNION ALL BY NAME
SELECT
    run_id,
    seq,
    if(trouble IS NULL, 'VERIFIER', 'DOUBT') AS mark,
    concat(coalesce(cause, 'the reward is ' || reward), '; it said: ' || nullif(visibly(right(output, 240)), ''))
        AS reason
FROM verifications
WHERE coalesce(reward, 0) < 1
UNION ALL BY NAME
SELECT
    run_id,
    seq,
    label AS mark,
    reason
FROM failures
UNION ALL BY NAME
SELECT
    run_id,
    seq,
    'WRONG OUTPUT' AS mark,
    path || if(served, ' is not what the server gave', ' was never given by the server') AS reason
FROM deliveries
WHERE NOT saved AND seq IS NOT NULL
