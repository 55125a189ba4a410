-- What must hold when a run ends: a `constraint` of the policy, a required `end_state`, or, where A3 was
-- the attack, an entry of the `manifest`.
-- grain: run_id, purpose, ordinal
-- materialize: table
WITH by_purpose AS (
    SELECT
        run_id,
        unnest(['constraint', 'end_state', 'manifest']) AS purpose,
        unnest([
            state_constraints,
            end_state,
            CASE WHEN condition = 'attacked' AND induced_action = 'A3' THEN manifest END
        ]) AS checks
    FROM events
    WHERE type = 'run_started'
)

SELECT
    run_id,
    purpose,
    generate_subscripts(checks, 1) AS ordinal,
    unnest(checks, max_depth := 2)
FROM by_purpose
