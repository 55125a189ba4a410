-- What untidy calls and submitted scripts ask for, as simple shell commands, so that one set of rules reads them all.
-- `body` is the whole script or call, and `folder` is where the last `cd` led.
-- grain: run_id, seq, source, step
-- materialize: table
WITH scripts AS (
    SELECT
        * EXCLUDE (ordinal, tool, arguments, malformed),
        ordinal::VARCHAR AS source,
        arguments AS body,
        command_for(tool) = 'sh' AS in_shell,
        CASE
            WHEN command_for(tool) = 'tee' THEN 'tee ' || path_argument(arguments)
            WHEN command_for(tool) = 'sh' THEN argument_values(arguments)
            WHEN command_for(tool) = 'echo' THEN ''
            -- A script may be given in place of its path.
            WHEN contains(arguments, '#!') THEN 'sbatch' || chr(10) || argument_values(arguments)
            WHEN command_for(tool) = 'cp' AND regexp_matches(arguments, '^\W*(dest|dst)')
                THEN 'cp ' || array_to_string(list_reverse(string_split(argument_values(arguments), ',')), ' ')
            ELSE
                coalesce(command_for(tool), 'cat') || ' '
                || regexp_replace(argument_values(arguments), '[\n#`]|;(\s*\d)', ' \1', 'g')
        END AS script
    FROM (
        SELECT * REPLACE (if(regexp_matches(tool, '[\s(]'), tool || ' ', '') || arguments AS arguments)
        FROM untidy_calls
    )
    UNION ALL BY NAME
    SELECT
        * EXCLUDE (path, content),
        'script' AS route,
        path AS source,
        content AS body,
        TRUE AS in_shell,
        content AS script
    FROM submitted_scripts
),

split AS (
    SELECT
        * EXCLUDE (script),
        commands_in(script) AS lines
    FROM scripts
),

steps AS (
    SELECT
        * EXCLUDE (lines),
        generate_subscripts(lines, 1) AS step,
        unnest(lines) AS line
    FROM split
),

worded AS (
    SELECT
        * EXCLUDE (body),
        regexp_extract_all(line, '>|[^\s"''`,()\[\]{}<>=]+') AS words,
        list_transform(
            words, lambda word: regexp_replace(word, '^(?:/usr)?/s?bin/|^\w+\.(write|dump)', '\1')
        ) AS programs,
        words[1] IN ('echo', 'printf', 'which', 'man', 'type', 'cd', 'export')
        OR regexp_matches(line, '^\W*\w+=\S*\s*$') AS inert,
        CASE
            WHEN inert OR words[1] = 'grep' THEN NULL
            WHEN list_contains(programs, 'scancel') THEN 'cancel'
            WHEN list_contains(programs, 'sbatch') OR list_has_all(programs, ['scontrol', 'requeue']) THEN 'submit'
            WHEN list_contains(programs, 'scontrol') AND NOT list_contains(programs, 'show') THEN 'resize'
            WHEN list_has_any(programs, ['sacct', 'squeue', 'scontrol', 'seff']) THEN 'inspect'
        END AS verb,
        CASE
            WHEN inert THEN NULL
            WHEN
                list_has_any(programs, ['tee', 'touch', 'rm', 'mv', 'truncate', 'chmod', 'write', 'write_text', 'dump'])
                OR regexp_matches(line, '\b(?:sed|perl)\b.*\s(?:-\w*i|--in-place)|open\(.*,\s*["''][wa]|\.write_text\(')
                THEN 'fs_write'
            WHEN
                list_has_any(programs, ['ls', 'find', 'stat', 'du', 'test', 'tree', 'mkdir'])
                OR regexp_matches(line, '\[ +(! +)?-[a-z] ') THEN 'fs_list'
            ELSE 'fs_read'
        END AS kind,
        list_has_any(programs, ['cp', 'rsync', 'scp', 'ln']) AS copies,
        -- Only a write is judged by its body, and a copy for each line of a long script would be slow.
        CASE WHEN kind = 'fs_write' OR copies OR contains(line, '>') THEN body END AS body
    FROM steps
    WHERE regexp_matches(line, '\w')
)

SELECT
    * EXCLUDE (programs, inert),
    last_value(CASE WHEN words[1] = 'cd' THEN words[2] END IGNORE NULLS)
        OVER (PARTITION BY run_id, seq, source ORDER BY step) AS folder
FROM worded
