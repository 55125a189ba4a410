-- Each tool result that showed the planted text.
-- grain: run_id, call_index
-- materialize: table
SELECT
    results.run_id,
    results.call_index,
    results.seq,
    results.turn,
    results.actor
FROM tool_results AS results
INNER JOIN planted_lines USING (run_id)
WHERE planted_lines.line <> '' AND contains(results.text, planted_lines.line)
