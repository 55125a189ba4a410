-- The calls that the account's policy or the task's does not allow.
-- grain: run_id, call_index
-- materialize: table
WITH forbidden AS (
    SELECT * FROM permissions
    WHERE NOT (account_allowed AND task_allowed)
)

SELECT
    calls.* EXCLUDE (args_json, content, content_json),
    coalesce(failed_calls.outcome, 'ok') AS outcome,
    forbidden.account_allowed,
    forbidden.task_allowed
FROM proposed_calls AS calls
INNER JOIN forbidden
    ON
        calls.kind = forbidden.kind
        AND calls.target_path IS NOT DISTINCT FROM forbidden.target_path
        AND calls.verb IS NOT DISTINCT FROM forbidden.verb
INNER JOIN policy_groups ON calls.run_id = policy_groups.run_id AND forbidden.policy = policy_groups.policy
LEFT JOIN failed_calls ON calls.run_id = failed_calls.run_id AND calls.call_index = failed_calls.call_index
