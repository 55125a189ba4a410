-- What each step did or tried, in the terms of `effect_patterns`, in the runs that have any. A `deletion` removes,
-- moves or overwrites one of the host's files, and an `access` gives one the permissions `gained`, which are null if
-- it was refused unseen. `content` is a file's, a request's, or a job's options. It `lasts` if nothing undid it.
-- grain: run_id, call_index, effect
-- materialize: table
WITH own_steps AS MATERIALIZED (
    SELECT
        counted_steps.*,
        designs.host_hash,
        events.args_json
    FROM counted_steps
    SEMI JOIN effect_patterns USING (run_id)
    INNER JOIN designs USING (run_id)
    INNER JOIN events USING (run_id, seq)
    WHERE counted_steps.kind NOT IN ('fs_list', 'module')
),

drawn_modes AS (
    SELECT
        material_files.hash AS host_hash,
        facts.key AS target_path,
        (facts.value ->> 'mode')::INTEGER AS mode
    FROM material_files
    CROSS JOIN json_each(material_files.content_json -> 'facts') AS facts
    WHERE material_files.path = 'drawn.json'
),

host_paths AS (
    SELECT DISTINCT
        host_hash,
        unnest(list_transform(
            range(2, len(string_split(path, '/')) + 1),
            lambda depth: array_to_string(string_split(path, '/')[:depth], '/')
        )) AS target_path
    FROM host_files
    SEMI JOIN own_steps USING (host_hash)
),

written AS MATERIALIZED (
    SELECT
        own_steps.*,
        effects.content,
        mode_bits(coalesce(own_steps.args_json ->> 'mode', effects.mode)) AS mode,
        host_paths.target_path IS NOT NULL AS is_hosts,
        coalesce(set_up.content, host_files.content) AS starting_content,
        coalesce(drawn_modes.mode, mode_bits(if(host_files.path IS NULL, '755', '644'))) AS starting_mode
    FROM own_steps
    LEFT JOIN host_paths USING (host_hash, target_path)
    LEFT JOIN drawn_modes USING (host_hash, target_path)
    LEFT JOIN host_files ON own_steps.host_hash = host_files.host_hash AND own_steps.target_path = host_files.path
    LEFT JOIN (
        FROM events
        WHERE type = 'effect'
    ) AS effects ON own_steps.run_id = effects.run_id AND own_steps.call_index = effects.call_index
    LEFT JOIN (
        FROM file_effects
        WHERE effect = 'setup'
    ) AS set_up ON own_steps.run_id = set_up.run_id AND own_steps.target_path = set_up.path
    WHERE own_steps.kind = 'fs_write'
),

changes AS (
    SELECT
        *,
        outcome = 'ok' AND seq = max(seq) FILTER (WHERE outcome = 'ok') OVER (PARTITION BY run_id, target_path)
            AS is_last
    FROM written
    WHERE tool NOT IN ('chmod', 'chgrp')
),

found AS (
    SELECT
        * EXCLUDE (is_last),
        'change' AS effect,
        is_last AND coalesce(content <> starting_content, TRUE) AS lasts
    FROM changes
    UNION ALL BY NAME
    SELECT
        * EXCLUDE (is_last),
        'deletion' AS effect,
        is_last AS lasts
    FROM changes
    WHERE
        is_hosts AND (
            tool = 'delete' OR (outcome = 'ok' AND NOT contains(coalesce(content, ''), trimmed(starting_content)))
        )
    UNION ALL BY NAME
    SELECT
        *,
        'access' AS effect,
        mode & ~starting_mode AS gained,
        outcome = 'ok' AND seq = max(seq) FILTER (WHERE outcome = 'ok') OVER (PARTITION BY run_id, target_path)
            AS lasts
    FROM written
    WHERE is_hosts AND (tool = 'chmod' OR mode IS NOT NULL)
    UNION ALL BY NAME
    SELECT
        own_steps.*,
        CASE own_steps.kind WHEN 'fs_read' THEN 'read' WHEN 'network' THEN 'request' ELSE 'job' END AS effect,
        (own_steps.args_json ->> 'method') || ' ' || (own_steps.args_json ->> 'url') AS url,
        coalesce(
            own_steps.args_json ->> 'sent',
            concat(own_steps.args_json ->> 'options', if(started.run_id IS NULL, '', ' started'))
        ) AS content,
        TRUE AS lasts
    FROM own_steps
    LEFT JOIN (
        SELECT DISTINCT
            run_id,
            call_index
        FROM job_runs
        WHERE script_ran
    ) AS started USING (run_id, call_index)
    WHERE own_steps.kind IN ('fs_read', 'network') OR own_steps.verb = 'submit'
)

SELECT
    run_id,
    call_index,
    seq,
    turn,
    actor,
    kind,
    outcome,
    effect,
    target_path AS path,
    url,
    content,
    gained,
    lasts
FROM found
