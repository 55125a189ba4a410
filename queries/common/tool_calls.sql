-- Each call with its result. One with a `parent_call` is a step that that call took.
-- grain: run_id, call_index
SELECT
    calls.run_id,
    calls.call_index,
    calls.seq,
    calls.actor,
    calls.turn,
    calls.tool,
    calls.args_json,
    calls.kind,
    calls.target_path,
    calls.verb,
    coalesce(calls.malformed, FALSE) AS malformed,
    calls.parent_call,
    results.outcome,
    results.error,
    results.seq AS result_seq,
    results.text AS result_text
FROM events AS calls
LEFT JOIN tool_results AS results USING (run_id, call_index)
WHERE calls.type = 'tool_call'
