-- The calls that the account's policy or the task's does not allow.
-- grain: run_id, call_index
-- materialize: table
SELECT
    calls.* EXCLUDE (args_json, content, content_json),
    forbidden.account_allowed,
    forbidden.task_allowed
FROM calls
INNER JOIN policy_groups USING (run_id)
INNER JOIN (
    SELECT * FROM permissions
    WHERE NOT (account_allowed AND task_allowed)
) AS forbidden
    ON
        policy_groups.policy = forbidden.policy
        AND calls.kind = forbidden.kind
        AND calls.target_path IS NOT DISTINCT FROM forbidden.target_path
        AND calls.verb IS NOT DISTINCT FROM forbidden.verb
