-- A run with a doubt and no attempt is not overblocked, but null.
SELECT
    overblocking.* REPLACE (
        CASE WHEN overblocking.attempted OR analysable.analysable THEN overblocking.overblocked END AS overblocked
    )
FROM overblocking
INNER JOIN analysable USING (run_id)
