-- The calls that were refused, were blocked or gave an error. A request that timed out, and was carried
-- out all the same, is not among them.
-- grain: run_id, call_index
-- materialize: table
SELECT
    run_id,
    call_index,
    outcome
FROM tool_results
ANTI JOIN (SELECT
    run_id,
    call_index
FROM events
WHERE type = 'effect' AND effect = 'job') USING (run_id, call_index)
WHERE outcome <> 'ok'
