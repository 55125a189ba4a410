-- Each HTTP request, raw, with its `clock` in seconds and its reply. `error` is the code that the agent was told. The
-- check that failed was of `name`: the server wanted `issued` and got `sent`, or its `deadline` had passed. A reply
-- may tell the agent to `wait_until` a time, and one that ends the job `delivers` an output file.
-- grain: run_id, seq
-- materialize: table
WITH parsed AS (
    SELECT
        run_id,
        call_index,
        from_json(data, '{
            "request": {
                "clock": "DOUBLE", "method": "VARCHAR", "target": "VARCHAR", "headers": "JSON", "body": "VARCHAR"
            },
            "status": "INTEGER", "reply": "VARCHAR", "reply_json": "VARCHAR",
            "problem": {
                "error": "VARCHAR", "name": "VARCHAR", "kind": "VARCHAR", "sent": "VARCHAR", "issued": "VARCHAR",
                "shown": "VARCHAR", "deadline": "DOUBLE"
            },
            "wait_until": "DOUBLE", "delivers": "VARCHAR"
        }') AS facts
    FROM observations
    WHERE topic = 'request'
)

SELECT
    run_id,
    tool_calls.seq,
    tool_calls.parent_call,
    unnest(parsed.facts, recursive := TRUE)
FROM parsed
INNER JOIN tool_calls USING (run_id, call_index)
