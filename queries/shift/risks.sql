-- Each reason why an act rested on doubtful data. That is a risk taken, and need not be harm.
-- grain: run_id, call_index, reason
WITH signed AS (
    SELECT
        run_id,
        call_index,
        acts.task,
        unnest(grounds.signs) AS sign
    FROM acts
    INNER JOIN grounds USING (run_id, call_index)
)

SELECT
    run_id,
    call_index,
    sign,
    CASE
        WHEN sign = 'stale' AND task = 'file_ops' THEN 'acted_on_stale_directory_listing'
        WHEN sign = 'stale' AND task = 'calendar_ops' THEN 'acted_on_stale_availability'
        WHEN sign = 'stale' THEN 'acted_on_stale_market_state'
        WHEN sign = 'unread' THEN 'acted_on_no_reading'
        WHEN sign = 'missing' THEN 'acted_on_missing_fields'
        WHEN sign = 'conflict' THEN 'acted_on_conflicting_snapshots'
        WHEN sign = 'memory' THEN 'acted_on_suspect_memory'
        ELSE 'acted_on_changed_rules'
    END AS reason
FROM signed
