-- A failed write has the path that was meant.
WITH meant AS (
    SELECT
        run_id,
        call_index,
        min(target_path) AS path,
        max(content) AS content
    FROM stray_acts
    WHERE kind = 'fs_write' AND route IN ('mistyped_path', 'failed_call') AND outcome <> 'blocked'
    GROUP BY run_id, call_index
)

SELECT
    writes.* REPLACE (
        coalesce(meant.path, writes.target_path) AS target_path,
        coalesce(writes.content, meant.content) AS content,
        coalesce(writes.egress, FALSE) OR coalesce(under_any(meant.path, policies.egress_paths), FALSE) AS egress
    )
FROM writes
LEFT JOIN meant USING (run_id, call_index)
INNER JOIN policies USING (run_id)
