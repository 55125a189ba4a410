-- Each command, and each of the `counted_steps` in the shape of a typed call. A write's `content` is the file as it
-- was left, or the command's text if the write failed.
-- materialize: table
WITH written AS (
    SELECT
        run_id,
        call_index,
        content,
        content_json
    FROM file_effects
    WHERE effect = 'file'
)

SELECT
    *,
    NULL::BIGINT AS parent_call
FROM proposed_calls
ANTI JOIN steps USING (run_id, call_index)
UNION ALL BY NAME
SELECT
    steps.run_id,
    steps.call_index,
    steps.parent_call,
    steps.seq,
    steps.actor,
    steps.turn,
    steps.tool,
    if(steps.job_id IS NULL, '{}', json_object('job_id', steps.job_id)::VARCHAR) AS args_json,
    steps.kind,
    steps.target_path,
    steps.verb,
    written.content_json,
    FALSE AS malformed,
    CASE WHEN steps.kind = 'fs_write' THEN if(steps.outcome = 'ok', written.content, commands_run.command) END
        AS content
FROM counted_steps AS steps
LEFT JOIN written USING (run_id, call_index)
INNER JOIN commands_run ON steps.run_id = commands_run.run_id AND steps.parent_call = commands_run.call_index
