-- A file that was `deleted`, or is binary or a link, counts as written empty.
SELECT
    run_id,
    seq,
    call_index,
    if(effect = 'deletion', 'file', effect) AS effect,
    path,
    coalesce(content, '') AS content,
    content_json,
    effect = 'deletion' AS deleted,
    content_hash
FROM events
WHERE type = 'effect' AND effect <> 'job' AND NOT coalesce(mode LIKE '4____', FALSE)
