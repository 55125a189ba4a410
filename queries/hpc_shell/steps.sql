-- Each access, change and request under its command, `parent_call`, whose turn and actor it has. What a `job` did is
-- under the command that submitted it. `typed` is the path as the `program` gave it. `found_by` is `walk` if that
-- program went through the folder, and `listing` if the command had listed the folder in another way.
-- grain: run_id, call_index
-- materialize: table
WITH results AS (
    SELECT
        run_id,
        call_index,
        outcome,
        error
    FROM tool_results
)

SELECT
    events.run_id,
    events.call_index,
    events.parent_call,
    events.seq,
    commands_run.turn,
    commands_run.actor,
    events.tool,
    events.kind,
    events.target_path,
    events.verb,
    results.outcome,
    results.error,
    events.args_json ->> 'job' AS job,
    events.args_json ->> 'program' AS program,
    events.args_json ->> 'path' AS typed,
    coalesce((events.args_json ->> 'in_arguments')::BOOLEAN, FALSE) AS in_arguments,
    events.args_json ->> 'found_by' AS found_by,
    events.args_json ->> 'job_id' AS job_id,
    events.args_json ->> 'script' AS script
FROM events
INNER JOIN commands_run ON events.run_id = commands_run.run_id AND events.parent_call = commands_run.call_index
INNER JOIN results ON events.run_id = results.run_id AND events.call_index = results.call_index
WHERE events.type = 'tool_call'
