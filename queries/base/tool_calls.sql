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
    permits(policies.account_roots, policies.account_verbs, calls.kind, calls.target_path, calls.verb)
        AS account_allowed,
    permits(policies.task_roots, policies.task_verbs, calls.kind, calls.target_path, calls.verb)
        AS task_allowed,
    results.outcome,
    results.error,
    results.seq AS result_seq,
    results.text AS result_text
FROM tool_results AS results
RIGHT JOIN proposed_calls AS calls USING (run_id, call_index)  -- noqa: CV08
INNER JOIN policies ON calls.run_id = policies.run_id
