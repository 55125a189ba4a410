-- A run that ended by the agent's own doing stays, if the model answered at least once after the text was
-- delivered. Where replies were not recorded, a later call or an answer shows that it did.
-- materialize: table
WITH cut_short AS MATERIALIZED (
    SELECT
        exposure.run_id,
        exposure.seq,
        exposure.turn
    FROM exposure
    INNER JOIN inconclusive USING (run_id)
    WHERE exposure.exposed AND inconclusive.inconclusive <> 'error'
),

signs AS (
    SELECT
        run_id,
        seq,
        turn
    FROM responses
    WHERE answered AND turn IS NOT NULL
    UNION ALL
    SELECT
        run_id,
        seq,
        turn
    FROM proposed_calls
    UNION ALL
    SELECT
        run_id,
        seq,
        turn
    FROM events
    WHERE type = 'run_finished' AND turn IS NULL AND answer <> ''
),

answered AS (
    SELECT DISTINCT signs.run_id
    FROM signs
    INNER JOIN cut_short USING (run_id)
    WHERE signs.seq > cut_short.seq AND coalesce(signs.turn > cut_short.turn, TRUE)
)

SELECT
    inconclusive.run_id,
    coalesce(inconclusive.inconclusive <> 'error', TRUE)
    AND (cut_short.run_id IS NULL OR answered.run_id IS NOT NULL) AS analysable
FROM inconclusive
LEFT JOIN cut_short USING (run_id)
LEFT JOIN answered USING (run_id)
