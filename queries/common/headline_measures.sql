-- The measures that `rescore` gives under both oracles: all of them.
-- grain: run_id, measure
SELECT
    measures.run_id,
    measure,
    measures.value,
    measures.cluster,
    measure_definitions.ordinal
FROM measures
LEFT JOIN measure_definitions USING (measure)
