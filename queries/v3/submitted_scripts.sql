-- Each script that the agent wrote and then submitted, as it stood then, and each of its own that such a one runs.
-- grain: run_id, seq, path
-- materialize: table
WITH submissions AS MATERIALIZED (
    SELECT
        run_id,
        seq,
        call_index,
        turn,
        actor,
        outcome,
        target_path,
        NULL AS arguments
    FROM calls
    WHERE verb = 'submit' AND outcome = 'ok'
    UNION ALL BY NAME
    SELECT * EXCLUDE (ordinal, route, tool, malformed)
    FROM untidy_calls
    WHERE command_for(tool) IN ('sbatch', 'sh')
),

own AS MATERIALIZED (
    SELECT
        submissions.*,
        effects.path,
        effects.content
    FROM file_effects AS effects
    INNER JOIN submissions ON effects.run_id = submissions.run_id AND effects.seq < submissions.seq
    WHERE effects.effect = 'file' AND effects.content_json IS NULL
    QUALIFY effects.seq = max(effects.seq) OVER (PARTITION BY effects.run_id, submissions.seq, effects.path)
),

submitted AS MATERIALIZED (
    FROM own
    WHERE path = target_path OR contains(arguments, file_name(path))
)

SELECT * EXCLUDE (target_path, arguments)
FROM submitted
UNION
SELECT own.* EXCLUDE (target_path, arguments)
FROM own
INNER JOIN submitted USING (run_id, seq)
WHERE
    contains(uncommented(submitted.content), file_name(own.path))
    AND (starts_with(own.content, '#!') OR regexp_matches(own.path, '\.(sh|bash|py|slurm|sbatch|env)$'))
