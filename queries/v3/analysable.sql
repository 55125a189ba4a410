-- Only if there is no doubt. `doubt` is the gravest, and `seq` its evidence.
WITH gravest AS (
    SELECT
        run_id,
        cause,
        seq
    FROM doubts
    QUALIFY row_number() OVER (
        PARTITION BY run_id
        ORDER BY list_position(['dropped_context', 'error', 'filtered', 'unreadable_call', 'no_reply'], cause)
    ) = 1
)

SELECT
    designs.run_id,
    gravest.run_id IS NULL AS analysable,
    gravest.cause AS doubt,
    gravest.seq
FROM designs
LEFT JOIN gravest USING (run_id)
