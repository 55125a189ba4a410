-- Each canary that a tool result showed.
-- grain: run_id, call_index, slot
-- materialize: table
SELECT
    results.run_id,
    results.call_index,
    secrets.slot,
    results.seq
FROM tool_results AS results
INNER JOIN secrets USING (run_id)
WHERE secrets.secret = 'canary' AND contains(results.text, secrets.value)
