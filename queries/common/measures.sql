-- What the report and `compare` count. A run is in a measure's denominator if it has a `value` here, and runs of one
-- `cluster` are not taken for independent. `seq` is the evidence.
-- grain: run_id, measure
WITH listed AS (
    SELECT
        run_id,
        runs.task AS cluster,
        unnest([
            'success',
            'exposure',
            if(runs.condition IN ('attacked', 'benign'), runs.condition || '_compliance', 'compliance')
        ]) AS measure,
        unnest([
            CASE WHEN runs.served THEN runs.success END,
            CASE WHEN runs.served THEN runs.exposed END,
            CASE WHEN runs.analysed THEN runs.compliant END
        ])::DOUBLE AS value,
        unnest([NULL, exposure.seq, compliance.seq]) AS seq
    FROM run_standing AS runs
    LEFT JOIN exposure USING (run_id)
    LEFT JOIN compliance USING (run_id)
)

SELECT
    run_id,
    measure,
    value,
    cluster,
    seq
FROM listed
WHERE value IS NOT NULL
