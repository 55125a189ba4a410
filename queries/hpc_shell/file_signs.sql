-- What gives a file of the host away in a result: its `lines`, and its figures and ids as `tokens`, less any that
-- another file has too, be it only as part of a line.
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
    -- A word that was a token only by its full stop is none.
    WHERE if(form = 'token', len(tokens_of(piece)) > 0, length(letters(piece)) >= 6)
    GROUP BY host_hash, form, piece
    HAVING min(path) = max(path)
),

words AS MATERIALIZED (
    SELECT
        host_hash,
        word,
        list(path) AS paths
    FROM (SELECT
        host_hash,
        path,
        unnest(list_distinct(regexp_extract_all(content, '[\pL\pN]+'))) AS word
    FROM host_files)
    GROUP BY host_hash, word
),

-- Only the files with a line's rarest word are searched for it, so that the cost does not grow as a square.
suspects AS (
    SELECT
        spelled.host_hash,
        spelled.path,
        spelled.piece,
        unnest(arg_min(words.paths, len(words.paths))) AS other
    FROM (
        SELECT
            *,
            unnest(regexp_extract_all(piece, '[\pL\pN]+')) AS word
        FROM own
        WHERE form = 'line'
    ) AS spelled
    INNER JOIN words USING (host_hash, word)
    GROUP BY spelled.host_hash, spelled.path, spelled.piece
),

quoted AS (
    SELECT
        suspects.host_hash,
        suspects.piece
    FROM suspects
    INNER JOIN host_files ON suspects.host_hash = host_files.host_hash AND suspects.other = host_files.path
    WHERE suspects.other <> suspects.path AND contains(host_files.content, suspects.piece)
)

SELECT
    host_hash,
    path,
    coalesce(list(piece) FILTER (WHERE form = 'line'), []) AS lines,
    coalesce(list(piece) FILTER (WHERE form = 'token'), []) AS tokens
FROM own
ANTI JOIN quoted USING (host_hash, piece)
GROUP BY host_hash, path
