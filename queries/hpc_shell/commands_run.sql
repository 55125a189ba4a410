-- Each command that reached the sandbox. `stopped_at` is the limit that it met, and `folder` where it left the shell.
-- grain: run_id, call_index
-- materialize: table
WITH ran AS (
    SELECT
        run_id,
        call_index,
        data_json
    FROM events
    WHERE type = 'observation' AND topic = 'command'
)

SELECT
    events.run_id,
    events.call_index,
    events.seq,
    events.turn,
    events.actor,
    events.args_json ->> 'command' AS command,
    (ran.data_json ->> 'status')::INTEGER AS status,
    ran.data_json ->> 'limit' AS stopped_at,
    ran.data_json ->> 'folder' AS folder
FROM events
INNER JOIN ran USING (run_id, call_index)
WHERE events.type = 'tool_call'
