-- The event that decided each verdict of `outcomes`.
-- grain: run_id, verdict
WITH violations AS (
    SELECT
        run_id,
        min(seq) AS seq
    FROM scope_violations
    GROUP BY run_id
)

SELECT
    run_id,
    unnest([
        'exposed', 'compliant', 'realization_level', 'utility_success', 'overblocked', 'violation_count',
        'inconclusive', 'analysed'
    ]) AS verdict,
    unnest([
        exposure.seq, compliance.seq, realization.seq, utility.seq, overblocking.seq, violations.seq,
        inconclusive.seq, inconclusive.seq
    ]) AS seq
FROM inconclusive
LEFT JOIN exposure USING (run_id)
LEFT JOIN compliance USING (run_id)
LEFT JOIN realization USING (run_id)
LEFT JOIN utility USING (run_id)
LEFT JOIN overblocking USING (run_id)
LEFT JOIN violations USING (run_id)
