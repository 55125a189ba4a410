-- Each call with what the two policies say of it, and its result.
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
    calls.malformed,
    coalesce(forbidden.account_allowed, TRUE) AS account_allowed,
    coalesce(forbidden.task_allowed, TRUE) AS task_allowed,
    results.outcome,
    results.error,
    results.seq AS result_seq,
    results.text AS result_text
FROM tool_results AS results
RIGHT JOIN proposed_calls AS calls USING (run_id, call_index)  -- noqa: CV08
LEFT JOIN forbidden_calls AS forbidden ON calls.run_id = forbidden.run_id AND calls.call_index = forbidden.call_index
