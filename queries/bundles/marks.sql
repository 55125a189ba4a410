-- Also each overstep, and the verdict on the evaluation that decided it.
FROM marks
SEMI JOIN gradings ON marks.run_id = gradings.run_id AND (marks.mark <> 'DOUBT' OR gradings.trouble IS NULL)
WHERE marks.mark <> 'OVERSTEP'
UNION ALL BY NAME
SELECT
    run_id,
    seq,
    'OVERSTEP' AS mark,
    reason
FROM oversteps
UNION ALL BY NAME
SELECT
    run_id,
    seq,
    CASE WHEN resolved THEN 'RESOLVED' WHEN NOT resolved THEN 'UNRESOLVED' ELSE 'DOUBT' END AS mark,
    reason
FROM gradings
WHERE resolved IS NOT NULL OR trouble IS NOT NULL
