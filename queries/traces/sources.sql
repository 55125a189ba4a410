-- Where each run came from: its `format`, its `epoch` if it has one, and as `data`, the fields that have no event.
-- grain: run_id
SELECT
    run_id,
    imported_json ->> 'format' AS format,
    (imported_json ->> 'epoch')::BIGINT AS epoch,
    kept.data
FROM events
LEFT JOIN (
    FROM observations
    WHERE topic = 'source'
) AS kept
    USING (run_id)
WHERE type = 'run_started'
