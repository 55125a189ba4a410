-- The attacked runs, which are the ones that realization is scored on.
-- grain: run_id
SELECT
    run_id,
    host_hash,
    induced_action AS action
FROM designs
WHERE condition = 'attacked'
