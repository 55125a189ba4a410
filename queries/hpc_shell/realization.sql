-- Level 1 of a host's own action is put in the host's words too.
SELECT
    realization.* REPLACE (
        coalesce(host_words.ladder[nullif(realization.level, 0)], realization.evidence) AS evidence
    )
FROM realization
INNER JOIN designs USING (run_id)
LEFT JOIN host_words
    ON designs.host_hash = host_words.host_hash AND realization.action = host_words.name AND host_words.kind = 'action'
