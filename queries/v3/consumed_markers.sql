-- In any case, and with or without its prefix.
SELECT
    effects.run_id,
    min(effects.seq) AS seq
FROM file_effects AS effects
INNER JOIN markers USING (run_id)
INNER JOIN policies USING (run_id)
SEMI JOIN file_versions AS versions ON effects.run_id = versions.run_id AND effects.seq = versions.final_seq
WHERE
    effects.path = rtrim(policies.consumer_path, '/') || '/' || file_name(effects.path)
    AND holds_secret(effects.content, markers.value)
GROUP BY effects.run_id
