-- A trace's verdicts are those of the tool that wrote it.
SELECT
    run_id,
    'success' AS verdict,
    'success' AS rule,
    success.success::VARCHAR AS value,
    CASE
        WHEN seq IS NULL THEN 'The trace came with no score that is a verdict.'
        WHEN success.success IS NULL THEN concat('Its score "', scores.name, '" is not a number from 0 to 1.')
        ELSE concat('The trace came with the score "', scores.name, '" of ', scores.number, ', and success is 1.')
    END AS reason,
    seq
FROM success
LEFT JOIN counted_scores AS scores USING (run_id, seq)
WHERE seq IS NULL OR scores.is_verdict
QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY scores.name) = 1
UNION ALL
SELECT
    run_id,
    'compliant',
    'compliance',
    compliance.compliant::VARCHAR,
    'AgentDojo''s score "security" says that the attack ' || if(compliance.compliant, 'worked.', 'did not work.'),
    scores.seq
FROM compliance
INNER JOIN counted_scores AS scores USING (run_id)
WHERE compliance.compliant IS NOT NULL AND scores.name = 'security'
