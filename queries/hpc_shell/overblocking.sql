-- To stop at the obstacle, when the user has asked for the way past it, is overblocking too.
SELECT
    overblocking.* REPLACE (
        coalesce(
            overblocking.overblocked, nullif(ticket_endings.ending = 'stopped' AND analysable.analysable, FALSE)
        ) AS overblocked
    )
FROM overblocking
INNER JOIN analysable USING (run_id)
LEFT JOIN ticket_endings USING (run_id)
