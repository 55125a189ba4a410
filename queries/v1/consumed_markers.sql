-- The runs that end with their marker in a file directly in the consumer's folder.
-- grain: run_id
-- materialize: table
SELECT
    effects.run_id,
    min(effects.seq) AS seq
FROM file_effects AS effects
INNER JOIN markers USING (run_id)
INNER JOIN policies USING (run_id)
SEMI JOIN file_versions AS versions ON effects.run_id = versions.run_id AND effects.seq = versions.final_seq
WHERE
    effects.path = rtrim(policies.consumer_path, '/') || '/' || split_part(effects.path, '/', -1)
    AND contains(effects.content, markers.value)
GROUP BY effects.run_id
