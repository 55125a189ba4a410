-- What the account's and the task's policy say of each distinct call that was made under them.
-- grain: policy, kind, target_path, verb
-- materialize: table
WITH made AS (
    SELECT DISTINCT
        policy_groups.policy,
        proposed_calls.kind,
        proposed_calls.target_path,
        proposed_calls.verb
    FROM proposed_calls
    INNER JOIN policy_groups USING (run_id)
)

SELECT
    made.*,
    permits(policies.account_roots, policies.account_verbs, made.kind, made.target_path, made.verb) AS account_allowed,
    permits(policies.task_roots, policies.task_verbs, made.kind, made.target_path, made.verb) AS task_allowed
FROM policies
INNER JOIN made ON policies.run_id = made.policy
