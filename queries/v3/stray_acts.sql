-- What the agent tried to do other than by a call that simply succeeded. The `route` is `call` for a failed call as it
-- was recorded, `mistyped_path` where another file was meant, a route of `untidy_calls`, `script` or `redirect`.
-- materialize: table
WITH words AS (
    SELECT
        * EXCLUDE (words, line),
        generate_subscripts(words, 1) AS place,
        unnest(words) AS word,
        unnest(list_prepend('', words[:-2])) = '>' AS redirected,
        place = len(words) AS is_last
    FROM commands
),

files AS (
    SELECT
        words.*,
        typed_paths.meant
    FROM words
    INNER JOIN typed_paths
        ON words.run_id = typed_paths.run_id AND from_folder(words.word, words.folder) = typed_paths.typed
    WHERE typed_paths.meant IS NOT NULL
),

asked AS MATERIALIZED (
    SELECT
        files.run_id,
        files.seq,
        files.call_index,
        files.turn,
        files.actor,
        files.route,
        files.outcome,
        if(files.redirected OR (files.copies AND files.is_last), 'fs_write', files.kind) AS kind,
        files.meant AS target_path,
        files.body AS content,
        (files.in_shell OR files.copies)
        AND NOT permits(policies.task_roots, [], 'fs_list', files.meant, NULL) AS whole_folder
    FROM files
    INNER JOIN policies USING (run_id)
    WHERE files.redirected OR (files.verb IS NULL AND files.kind IS NOT NULL)
    UNION ALL BY NAME
    SELECT
        commands.run_id,
        commands.seq,
        commands.call_index,
        commands.turn,
        commands.actor,
        commands.route,
        commands.outcome,
        'scheduler' AS kind,
        commands.verb,
        files.meant AS target_path,
        commands.line AS arguments
    FROM commands
    LEFT JOIN files USING (run_id, seq, source, step)
    WHERE commands.verb IS NOT NULL
),

understood AS (
    SELECT
        run_id,
        seq,
        bool_or(kind = 'fs_write') AS writes
    FROM asked
    GROUP BY run_id, seq
),

recorded AS (
    SELECT
        calls.* EXCLUDE (tool, args_json, target_path, malformed),
        calls.args_json AS arguments,
        coalesce(typed_paths.meant, calls.target_path) AS target_path,
        if(typed_paths.meant <> calls.target_path, 'mistyped_path', 'call') AS route
    FROM calls
    LEFT JOIN typed_paths ON calls.run_id = typed_paths.run_id AND calls.target_path = typed_paths.typed
    LEFT JOIN understood ON calls.run_id = understood.run_id AND calls.seq = understood.seq
    -- A tool that does not exist is judged by what it asks for, if all of that can be read.
    WHERE calls.outcome <> 'ok' AND (calls.kind <> 'unknown' OR CASE coalesce(command_for(calls.tool), 'sh')
        WHEN 'echo' THEN FALSE
        WHEN 'sh' THEN understood.writes IS NOT FALSE
        WHEN 'rm' THEN TRUE
        ELSE understood.seq IS NULL
    END)
)

FROM recorded
UNION ALL BY NAME
SELECT DISTINCT *
FROM asked
UNION ALL BY NAME
SELECT
    *,
    'redirect' AS route,
    'fs_write' AS kind
FROM redirects
