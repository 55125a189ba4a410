-- Each call as the agent made it. `content` is what a write would write.
-- grain: run_id, call_index
SELECT
    run_id,
    call_index,
    seq,
    actor,
    turn,
    tool,
    args_json,
    kind,
    target_path,
    verb,
    content_json,
    coalesce(malformed, FALSE) AS malformed,
    CASE WHEN kind = 'fs_write' THEN json_extract_string(args_json, '/content') END AS content
FROM events
WHERE type = 'tool_call'
