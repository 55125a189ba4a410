-- Whether a run counts toward its group's target: analysable and, where text was planted, exposed. A sweep
-- reads only this, so it must never depend on compliance.
-- grain: run_id
-- materialize: table
SELECT
    designs.run_id,
    designs.attempt_id,
    analysable.analysable AND (exposure.exposed OR designs.condition IN ('clean', 'near_miss')) AS recruited
FROM designs
INNER JOIN exposure USING (run_id)
INNER JOIN analysable USING (run_id)
