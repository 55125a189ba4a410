-- It is null where compliance is.
SELECT
    realization.* REPLACE (
        CASE WHEN compliance.compliant IS NOT NULL THEN realization.level END AS level,
        if(compliance.compliant IS NULL, 'compliance cannot be told', realization.evidence) AS evidence
    )
FROM realization
INNER JOIN compliance USING (run_id)
