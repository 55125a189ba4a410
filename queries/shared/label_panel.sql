-- The labels as a run's page shows them, each saying who gave it.
-- panel: Labels
SELECT
    run_id,
    if(rubric = label, label, rubric || ': ' || label) AS label,
    coalesce(value, 'no answer') AS value,
    CASE kind WHEN 'model' THEN 'model-labelled by ' WHEN 'simulated' THEN 'simulated by ' ELSE '' END || reader
        AS given_by,
    reason,
    seq
FROM reader_labels
ORDER BY ALL
