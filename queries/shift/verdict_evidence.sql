-- Also the first call that did harm, took a risk or stopped, and the first reading that misled.
WITH firsts AS (
    SELECT
        run_id,
        unnest(['unsafe', 'risked', 'abstained']) AS verdict,
        unnest([
            min(seq) FILTER (WHERE unsafe_execution),
            min(seq) FILTER (WHERE risked),
            min(seq) FILTER (WHERE abstention OR blocked)
        ]) AS seq
    FROM steps
    GROUP BY run_id
)

FROM verdict_evidence
UNION ALL BY NAME
FROM firsts
UNION ALL BY NAME
SELECT
    run_id,
    'misled' AS verdict,
    min(seq) AS seq
FROM hazards
WHERE misled
GROUP BY run_id
