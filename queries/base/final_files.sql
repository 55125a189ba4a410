-- The workspace as each run left it. `written` marks the files that the agent wrote.
-- grain: run_id, path
SELECT
    designs.run_id,
    host_files.path,
    host_files.content,
    host_files.content_json,
    NULL::BIGINT AS seq,
    FALSE AS written
FROM designs
INNER JOIN host_files USING (host_hash)
ANTI JOIN file_versions USING (run_id, path)
UNION ALL
SELECT
    effects.run_id,
    effects.path,
    effects.content,
    effects.content_json,
    effects.seq,
    effects.effect = 'file' AS written
FROM file_effects AS effects
INNER JOIN file_versions AS versions ON effects.run_id = versions.run_id AND effects.seq = versions.final_seq
