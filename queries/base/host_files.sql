-- Each host's workspace as it was written, with its placeholders unfilled.
-- grain: host_hash, path
SELECT
    hash AS host_hash,
    '/' || path AS path,
    content,
    content_json
FROM material_files
WHERE starts_with(path, 'workspace/')
