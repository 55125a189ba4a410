-- The calls that were refused, were blocked or gave an error.
-- grain: run_id, call_index
-- materialize: table
SELECT
    run_id,
    call_index,
    outcome
FROM tool_results
WHERE outcome <> 'ok'
