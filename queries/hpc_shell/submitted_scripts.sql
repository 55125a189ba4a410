-- Also one that came through a pipe, `--wrap` or `srun`, or from outside the workspace.
WITH inherited AS MATERIALIZED (
    FROM submitted_scripts
)

FROM inherited
UNION ALL BY NAME
SELECT
    steps.run_id,
    steps.seq,
    steps.call_index,
    steps.turn,
    steps.actor,
    steps.outcome,
    coalesce(steps.target_path, '/tmp/script') AS path,
    steps.script AS content
FROM steps
WHERE steps.script IS NOT NULL AND NOT coalesce(under(steps.target_path, '/workspace'), FALSE)
