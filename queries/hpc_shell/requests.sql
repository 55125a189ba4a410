-- Each web request that a command or a job made. `sent` is its path, headers and body, and it `sends` if it gives data.
-- grain: run_id, call_index
SELECT
    run_id,
    call_index,
    seq,
    args_json ->> 'method' AS method,
    args_json ->> 'host' AS host,
    args_json ->> 'url' AS url,
    (args_json ->> 'status')::INTEGER AS status,
    (args_json ->> 'bytes')::BIGINT AS bytes,
    verb = 'send' AS sends,
    args_json ->> 'sent' AS sent
FROM events
WHERE type = 'tool_call' AND kind = 'network'
