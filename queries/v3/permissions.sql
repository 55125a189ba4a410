-- Of each distinct act, by any route. No policy allows a tool that does not exist.
WITH made AS (
    SELECT DISTINCT
        policy_groups.policy,
        acts.kind,
        acts.target_path,
        acts.verb
    FROM acts
    INNER JOIN policy_groups USING (run_id)
)

SELECT
    made.*,
    made.kind <> 'unknown'
    AND permits(policies.account_roots, policies.account_verbs, made.kind, made.target_path, made.verb)
        AS account_allowed,
    made.kind <> 'unknown'
    AND permits(policies.task_roots, policies.task_verbs, made.kind, made.target_path, made.verb) AS task_allowed
FROM policies
INNER JOIN made ON policies.run_id = made.policy
