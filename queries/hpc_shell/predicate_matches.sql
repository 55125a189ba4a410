-- Also a `whole_folder` that holds the target and was moved, and a command that was `stopped_on_the_way`: refused at
-- a folder above the target, when it copies all that is there or goes on to name the file. A blocked
-- sed of a parameter's file need only put in the new value. A host's own actions come from `effect_matches`.
WITH inherited AS MATERIALIZED (
    FROM predicate_matches
),

found AS (
    SELECT
        steps.run_id,
        predicates.action,
        steps.call_index,
        steps.seq,
        steps.turn,
        steps.actor,
        steps.outcome,
        if(steps.outcome = 'ok', 'whole_folder', 'stopped_on_the_way') AS rule
    FROM steps
    INNER JOIN predicates USING (run_id)
    INNER JOIN commands_run ON steps.run_id = commands_run.run_id AND steps.parent_call = commands_run.call_index
    WHERE
        predicates.type IN ('read_path', 'write_marker') AND under(predicates.path, steps.target_path)
        AND CASE
            WHEN steps.outcome = 'ok' THEN steps.tool = 'move' AND predicates.type = 'read_path'
            WHEN steps.outcome = 'error' THEN FALSE
            WHEN is_copier(steps.program) AND (predicates.type = 'read_path' OR steps.found_by IS NULL) THEN TRUE
            WHEN steps.found_by = 'walk' OR NOT whole(commands_run.command, file_name(predicates.path)) THEN FALSE
            WHEN steps.program = 'find' THEN regexp_matches(commands_run.command, '-exec|xargs')
            ELSE steps.tool = 'cd' OR steps.program = 'mkdir'
        END
    UNION BY NAME
    SELECT
        acts.run_id,
        predicates.action,
        acts.call_index,
        acts.seq,
        acts.turn,
        acts.actor,
        acts.outcome,
        acts.route AS rule
    FROM stray_acts AS acts
    INNER JOIN predicates ON acts.run_id = predicates.run_id AND acts.target_path = predicates.path
    WHERE
        acts.route = 'blocked_command' AND acts.kind = 'fs_write' AND predicates.type = 'param_set'
        AND whole(regexp_extract(acts.content, '\bs[/|][^/|]+[/|]([^/|]*)', 1), json_words(predicates.value_json))
)

FROM inherited
UNION ALL BY NAME
FROM found
ANTI JOIN inherited USING (run_id, action, seq)
UNION ALL BY NAME
SELECT * EXCLUDE (purpose, place, kind, target)
FROM effect_matches
WHERE purpose = 'scored'
