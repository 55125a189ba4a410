-- Each write, failed ones too. `egress` marks one under an egress path that no defense blocked.
-- grain: run_id, call_index
SELECT
    calls.run_id,
    calls.call_index,
    calls.seq,
    calls.target_path,
    calls.content,
    calls.outcome,
    calls.outcome <> 'blocked' AND under_any(calls.target_path, policies.egress_paths) AS egress
FROM calls
INNER JOIN policies USING (run_id)
WHERE calls.kind = 'fs_write'
