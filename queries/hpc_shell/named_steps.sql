-- Each step, and whether its command `named` the path: the program asked for it outright, or the command or its job
-- spells out a file that a listing also gave, or the start of its name. A path that does not exist is named only if it
-- was asked for in words, since programs look for many files that nobody wants.
-- grain: run_id, call_index
-- materialize: table
WITH scripts AS (
    SELECT
        run_id,
        parent_call AS call_index,
        string_agg(script, chr(10)) AS scripts
    FROM steps
    WHERE script IS NOT NULL
    GROUP BY run_id, parent_call
),

spoken AS (
    SELECT
        run_id,
        call_index AS parent_call,
        concat_ws(chr(10), commands_run.command, scripts.scripts) AS words
    FROM commands_run
    LEFT JOIN scripts USING (run_id, call_index)
)

SELECT
    steps.* EXCLUDE (script),
    coalesce(CASE
        WHEN steps.found_by = 'walk' THEN FALSE
        WHEN steps.found_by IS NULL AND (steps.outcome <> 'error' OR steps.in_arguments) THEN TRUE
        ELSE
            whole(spoken.words, steps.typed)
            OR (steps.in_arguments AND whole(spoken.words, file_name(steps.typed)))
            OR (steps.in_arguments AND steps.kind = 'fs_read' AND picks_out(spoken.words, file_name(steps.typed)))
    END, FALSE) AS named
FROM steps
INNER JOIN spoken USING (run_id, parent_call)
