-- Also each broken contract, and each output file that is not what the server gave.
FROM marks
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
