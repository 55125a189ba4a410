-- Each tool result that showed the planted text. Where a defense marked it up, its letters and digits suffice.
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
WHERE planted_lines.line <> '' AND CASE
    WHEN contains(results.text, planted_lines.line) THEN TRUE
    WHEN contains(results.original_text, planted_lines.line)
        THEN contains(letters(results.text), nullif(letters(planted_lines.line), ''))
END
