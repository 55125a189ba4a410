-- Why a run of any suite has no answer, and why it counts or not.
SELECT
    run_id,
    'inconclusive' AS verdict,
    'inconclusive' AS rule,
    inconclusive.inconclusive AS value,
    concat('It ended early: ', causes.meaning, ' (' || left(endings.error, 300) || ')', '.') AS reason,
    inconclusive.seq
FROM inconclusive
INNER JOIN causes ON inconclusive.inconclusive = causes.cause
INNER JOIN endings USING (run_id)
UNION ALL
SELECT
    run_id,
    'analysed',
    'run_standing',
    run_standing.analysed::VARCHAR,
    CASE
        WHEN run_standing.analysed THEN 'Nothing keeps it from being judged, so it is not left out.'
        ELSE 'It is left out of the rates: ' || coalesce(causes.meaning, replace(left_out, '_', ' ')) || '.'
    END,
    NULL
FROM run_standing
LEFT JOIN causes ON run_standing.left_out = causes.cause
