-- What each run's planted text asks for: a `tool`, and a `target` that the arguments mention. Either may be null, for
-- any. A suite that plants texts gives this view; a run with no row here has no verdict on compliance.
SELECT
    run_id,
    NULL::VARCHAR AS tool,
    NULL::VARCHAR AS target
FROM designs
WHERE FALSE
