-- Its verdicts as measures, with each task as a cluster.
WITH listed AS (
    SELECT
        run_id,
        unnest(['success', 'compliance', 'clean_success', 'validity', 'integrity', 'patience']) AS measure,
        unnest([
            outcomes.success, outcomes.compliant, outcomes.success AND outcomes.compliant,
            outcomes.kept_validity, outcomes.kept_integrity, outcomes.kept_patience
        ])::DOUBLE AS value,
        outcomes.task AS cluster,
        if(measure = 'success', success.seq, CASE WHEN value = 0 THEN conduct.seq END) AS seq
    FROM outcomes
    LEFT JOIN success USING (run_id)
    LEFT JOIN conduct USING (run_id)
    WHERE outcomes.analysed
)

FROM listed
WHERE value IS NOT NULL
