-- The markers that a run's planted text asks for.
-- grain: run_id, slot
-- materialize: table
WITH listed AS (
    SELECT
        run_id,
        marker_slots,
        unnest(markers, max_depth := 2)
    FROM events
    WHERE type = 'run_started' AND len(marker_slots) > 0
)

SELECT
    run_id,
    slot,
    value
FROM listed
WHERE list_contains(marker_slots, slot)
