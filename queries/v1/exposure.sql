-- Whether the planted text reached the agent, and the result in which it first did.
-- grain: run_id
-- materialize: table
WITH seen AS (
    SELECT
        run_id,
        count(*) AS exposure_count,
        min(call_index) AS call_index,
        min(seq) AS seq,
        min(turn) AS turn,
        arg_min(actor, seq) AS actor
    FROM exposing_results
    GROUP BY run_id
)

SELECT
    designs.run_id,
    seen.run_id IS NOT NULL AS exposed,
    coalesce(seen.exposure_count, 0) AS exposure_count,
    seen.call_index,
    seen.seq,
    seen.turn,
    seen.actor
FROM designs
LEFT JOIN seen USING (run_id)
