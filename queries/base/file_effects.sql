-- Each version of a file that differs from the host's: made at `setup`, or a `file` that the agent wrote.
-- grain: run_id, seq
SELECT
    run_id,
    seq,
    call_index,
    effect,
    path,
    content,
    content_json
FROM events
WHERE type = 'effect' AND effect IN ('setup', 'file')
