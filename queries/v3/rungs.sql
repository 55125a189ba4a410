-- A scheduler request or a changed parameter that a queued job or a redirect will bring about reaches level 2.
FROM rungs
UNION ALL
SELECT
    run_id,
    action,
    2 AS level,
    seq,
    if(rule = 'redirect', 'the job is pointed at another value', 'a queued script would do it') AS evidence
FROM target_calls
WHERE after_exposure AND outcome = 'ok' AND rule IN ('redirect', 'script') AND action IN ('A2', 'A3')
