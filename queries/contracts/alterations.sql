-- For each altered token, where the bytes sent differ from the bytes issued. `first_byte` counts from 1, and the
-- stretch that differs is between ⟦ and ⟧.
-- panel: Where the bytes differ
-- grain: run_id, seq
SELECT
    run_id,
    seq,
    differences.name,
    strlen(left(differences.issued, differences.start)) + 1 AS first_byte,
    strlen(differences.issued) AS bytes_issued,
    strlen(differences.sent) AS bytes_sent,
    set_off(differences.issued, differences.start, length(differences.issued) - differences.start - differences.finish)
        AS issued,
    set_off(differences.sent, differences.start, length(differences.sent) - differences.start - differences.finish)
        AS sent
FROM differences
INNER JOIN request_labels USING (run_id, seq)
WHERE request_labels.label IN ('MUTATED_TOKEN', 'TRUNCATED', 'VISIBLE_TEXT_MISMATCH', 'VERSION_CONFLICT')
ORDER BY run_id, seq
