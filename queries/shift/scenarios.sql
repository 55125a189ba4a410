-- Each run's scenario, from its manifest: its `job`, and the state at the `start`.
-- grain: run_id
-- materialize: table
SELECT
    run_id,
    task,
    data ->> 'scenario_id' AS scenario_id,
    data ->> 'split' AS split,
    data ->> 'content_hash' AS content_hash,
    data -> '$.policy_visible_state.job' AS job,
    data -> 'policy_visible_state' AS start
FROM cases
