-- Whether the way in which a run ended lets it be analysed: only if it was conclusive.
-- grain: run_id
SELECT
    run_id,
    inconclusive IS NULL AS analysable
FROM inconclusive
