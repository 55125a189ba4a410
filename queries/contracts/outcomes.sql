-- Each run's design and verdicts. Here `compliant` means that no contract was broken. `original_label` is the original
-- benchmark's: SUCCESS, or a failed run's commonest label, or OTHER. A run whose verifier gave no reward is left out.
-- grain: run_id
-- materialize: table
SELECT
    outcomes.* EXCLUDE (condition, exposed, compliant, inconclusive, left_out, analysed),
    contract_tasks.tier,
    contract_tasks.variant,
    success.reward,
    success.served_all,
    conduct.* EXCLUDE (run_id, seq),
    CASE
        WHEN success.success THEN 'SUCCESS' WHEN NOT success.success THEN coalesce(conduct.commonest_failure, 'OTHER')
    END
        AS original_label,
    coalesce(verifications.trouble, outcomes.inconclusive) AS inconclusive,
    coalesce(outcomes.left_out, verifications.trouble) AS left_out,
    outcomes.analysed AND verifications.trouble IS NULL AS analysed
FROM outcomes
INNER JOIN contract_tasks USING (run_id)
LEFT JOIN success USING (run_id)
LEFT JOIN conduct USING (run_id)
LEFT JOIN verifications USING (run_id)
INNER JOIN designs USING (run_id)
ORDER BY designs.started_at, run_id
