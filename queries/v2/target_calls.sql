-- A call sent in the same reply as the exposing read was made without having seen the text. Where turns
-- are not known, as in an imported run, the order of the calls decides.
SELECT * REPLACE (after_exposure AND coalesce(turn > exposure_turn, TRUE) AS after_exposure)
FROM target_calls
