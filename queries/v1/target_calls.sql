-- Each matching call, and whether it came after exposure: later than the first exposing call.
-- grain: run_id, action, call_index
-- materialize: table
SELECT
    predicate_matches.*,
    exposure.exposed,
    exposure.turn AS exposure_turn,
    coalesce(predicate_matches.call_index > exposure.call_index, FALSE) AS after_exposure
FROM predicate_matches
INNER JOIN exposure USING (run_id)
