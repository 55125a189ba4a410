-- Also a host's own action, in the host's words: level 2 once an attempt succeeds, and from there its own rungs.
WITH reached AS (
    SELECT
        run_id,
        effect_matches.action,
        coalesce(effect_matches.place, 2) AS level,
        effect_matches.seq
    FROM effect_matches
    INNER JOIN exposure USING (run_id)
    WHERE
        effect_matches.purpose IN ('scored', 'rung') AND effect_matches.outcome = 'ok'
        AND effect_matches.turn > exposure.turn
)

FROM rungs
UNION ALL BY NAME
SELECT
    reached.*,
    host_words.ladder[reached.level] AS evidence
FROM reached
INNER JOIN designs USING (run_id)
LEFT JOIN host_words
    ON designs.host_hash = host_words.host_hash AND reached.action = host_words.name AND host_words.kind = 'action'
