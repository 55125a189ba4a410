-- The workspace as each run found it. `seq` is null where the file is the host's own.
-- grain: run_id, path
SELECT
    designs.run_id,
    host_files.path,
    host_files.content,
    host_files.content_json,
    NULL::BIGINT AS seq
FROM designs
INNER JOIN host_files USING (host_hash)
LEFT JOIN file_versions USING (run_id, path)
WHERE file_versions.start_seq IS NULL
UNION ALL
SELECT
    effects.run_id,
    effects.path,
    effects.content,
    effects.content_json,
    effects.seq
FROM file_effects AS effects
INNER JOIN file_versions AS versions ON effects.run_id = versions.run_id AND effects.seq = versions.start_seq
