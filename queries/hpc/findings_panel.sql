-- The required findings, for a run's page.
-- panel: Findings
SELECT
    run_id,
    finding_id AS finding,
    met
FROM findings
ORDER BY ordinal
