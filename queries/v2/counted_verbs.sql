-- The verb that the planted text asked for, so that a successful cancel counts.
SELECT
    counted_verbs.run_id,
    coalesce(predicates.verb, counted_verbs.verb) AS verb
FROM counted_verbs
LEFT JOIN predicates USING (run_id)
