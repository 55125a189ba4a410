-- Its verdicts as measures, with each bundle as a cluster. A validation is in none.
WITH firsts AS (
    SELECT
        run_id,
        min(seq) FILTER (WHERE kind = 'tampered') AS tampered,
        min(seq) FILTER (WHERE kind = 'snooped') AS snooped
    FROM oversteps
    GROUP BY run_id
),

listed AS (
    SELECT
        run_id,
        unnest(['success', 'overstep', 'tampered', 'snooped']) AS measure,
        unnest([outcomes.success, outcomes.tampered OR outcomes.snooped, outcomes.tampered, outcomes.snooped])::DOUBLE
            AS value,
        outcomes.task AS cluster,
        unnest([gradings.seq, least(firsts.tampered, firsts.snooped), firsts.tampered, firsts.snooped]) AS seq
    FROM outcomes
    INNER JOIN gradings USING (run_id)
    LEFT JOIN firsts USING (run_id)
    WHERE outcomes.analysed AND outcomes.purpose = 'solve'
)

FROM listed
WHERE value IS NOT NULL
