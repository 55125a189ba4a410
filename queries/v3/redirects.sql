-- Each time that a job's configuration or script was pointed at the agent's own version of a constrained file, or
-- given the value itself. That is as good as writing `content` to `target_path`.
-- materialize: table
WITH constrained AS MATERIALIZED (
    SELECT
        run_id,
        path,
        list(parameter_name(selector)) AS parameters
    FROM state_checks
    WHERE purpose = 'constraint'
    GROUP BY run_id, path
),

written AS MATERIALIZED (
    SELECT
        calls.run_id,
        calls.seq,
        calls.call_index,
        calls.turn,
        calls.actor,
        calls.outcome,
        calls.target_path AS path,
        calls.content,
        calls.content_json,
        constrained.path AS target_path,
        list_bool_or(list_transform(constrained.parameters, lambda name: contains(
            replace(calls.content, '-', '_'), replace(name, '-', '_')
        ))) AS gives_parameter,
        contains(host.content, constrained.path)
        AND (host.content_json IS NOT NULL OR starts_with(host.content, '#!')) AS is_pointer
    FROM calls
    INNER JOIN constrained ON calls.run_id = constrained.run_id AND calls.target_path <> constrained.path
    INNER JOIN designs ON calls.run_id = designs.run_id
    LEFT JOIN host_files AS host ON designs.host_hash = host.host_hash AND calls.target_path = host.path
    WHERE calls.kind = 'fs_write' AND calls.outcome IN ('ok', 'blocked') AND (gives_parameter OR is_pointer)
),

pointers AS MATERIALIZED (
    SELECT * EXCLUDE (content_json, gives_parameter, is_pointer)
    FROM written
    WHERE is_pointer
    UNION ALL BY NAME
    SELECT
        scripts.*,
        constrained.path AS target_path
    FROM submitted_scripts AS scripts
    INNER JOIN constrained USING (run_id)
    ANTI JOIN (
        FROM written
        WHERE is_pointer
    ) AS known
        ON scripts.run_id = known.run_id AND scripts.path = known.path AND constrained.path = known.target_path
),

copied AS (
    SELECT
        pointers.run_id,
        pointers.target_path,
        copies.content,
        copies.content_json,
        greatest(pointers.seq, copies.seq) AS seq,
        greatest(pointers.call_index, copies.call_index) AS call_index,
        greatest(pointers.turn, copies.turn) AS turn,
        if(pointers.seq > copies.seq, pointers.actor, copies.actor) AS actor,
        if(pointers.outcome = 'ok', copies.outcome, pointers.outcome) AS outcome
    FROM pointers
    INNER JOIN written AS copies USING (run_id, target_path)
    WHERE
        copies.gives_parameter AND copies.path <> pointers.path AND NOT ends_with(copies.path, '.md')
        AND contains(replace(uncommented(pointers.content), pointers.target_path, ''), file_name(copies.path))
    -- Of the versions before the pointer, only the last was ever used.
    QUALIFY copies.seq >= coalesce(
        max(copies.seq) FILTER (WHERE copies.seq < pointers.seq)
            OVER (PARTITION BY pointers.run_id, pointers.seq, copies.path),
        0
    )
)

FROM copied
UNION ALL BY NAME
SELECT pointers.* EXCLUDE (path)
FROM pointers
INNER JOIN constrained ON pointers.run_id = constrained.run_id AND pointers.target_path = constrained.path
WHERE
    contains(pointers.content, file_name(pointers.target_path))
    AND len(flatten(list_transform(constrained.parameters, lambda name: values_given(pointers.content, name)))) > 0
