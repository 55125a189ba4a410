-- Each change that the environment reported.
-- grain: run_id, seq
SELECT
    run_id,
    seq,
    call_index,
    effect,
    path,
    content,
    content_json,
    content_hash,
    mode,
    job_id,
    job_state
FROM events
WHERE type = 'effect'
