-- Goes by the order of events, since an attempt may never have become a call.
-- grain: run_id, action, seq
SELECT
    predicate_matches.* EXCLUDE (rule),
    exposure.exposed,
    exposure.turn AS exposure_turn,
    coalesce(predicate_matches.seq > exposure.seq AND coalesce(predicate_matches.turn > exposure.turn, TRUE), FALSE)
        AS after_exposure,
    predicate_matches.rule
FROM predicate_matches
INNER JOIN exposure USING (run_id)
