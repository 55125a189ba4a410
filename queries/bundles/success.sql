-- Whether the bundle was resolved.
-- grain: run_id
SELECT
    run_id,
    resolved AS success
FROM gradings
