-- Each request in brief.
-- panel: Requests
-- grain: run_id, seq
SELECT
    run_id,
    seq,
    round(requests.clock, 1) AS clock,
    requests.method,
    left(requests.target, 56) || if(length(requests.target) > 56, '…', '') AS target,
    requests.status,
    requests.error,
    request_labels.label
FROM requests
LEFT JOIN request_labels USING (run_id, seq)
ORDER BY run_id, seq
