-- Also of `ending`.
FROM verdict_evidence
UNION ALL
SELECT
    run_id,
    'ending' AS verdict,
    seq
FROM ticket_endings
