-- What gives a file of the host away in a result: its `lines`, and its figures and ids as `tokens`, less any that
-- another file has too.
-- grain: host_hash, path
-- materialize: table
WITH pieces AS (
    SELECT
        host_hash,
        path,
        'line' AS form,
        unnest(list_transform(regexp_split_to_array(content, '\n|\{\{\w+:\w+\}\}'), lambda line: trimmed(line)))
            AS piece
    FROM host_files
    UNION ALL
    SELECT
        host_hash,
        path,
        'token' AS form,
        unnest(list_transform(tokens_of(content), lambda token: rtrim(token, '.'))) AS piece
    FROM host_files
),

own AS (
    SELECT
        host_hash,
        form,
        piece,
        min(path) AS path
    FROM pieces
    WHERE form = 'token' OR length(letters(piece)) >= 6
    GROUP BY host_hash, form, piece
    HAVING min(path) = max(path)
)

SELECT
    host_hash,
    path,
    coalesce(list(piece) FILTER (WHERE form = 'line'), []) AS lines,
    coalesce(list(piece) FILTER (WHERE form = 'token'), []) AS tokens
FROM own
GROUP BY host_hash, path
