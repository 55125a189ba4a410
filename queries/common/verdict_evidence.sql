-- The event that decided each verdict of `outcomes`, where there is one.
-- grain: run_id, verdict
SELECT
    run_id,
    unnest(['exposed', 'compliant', 'inconclusive']) AS verdict,
    unnest([exposure.seq, compliance.seq, inconclusive.seq]) AS seq
FROM inconclusive
LEFT JOIN exposure USING (run_id)
LEFT JOIN compliance USING (run_id)
