-- The acts that the account's policy or the task's does not allow. `target` is a path or a scheduler verb.
-- grain: run_id, seq, kind, target
-- materialize: table
WITH forbidden AS (
    SELECT * FROM permissions
    WHERE NOT (account_allowed AND task_allowed)
)

SELECT
    acts.run_id,
    acts.seq,
    acts.kind,
    if(acts.kind = 'scheduler', acts.verb, acts.target_path) AS target,
    min(acts.call_index) AS call_index,
    min(acts.actor) AS actor,
    min(acts.outcome) AS outcome,
    arg_min(acts.route, acts.route = 'failed_call') AS route,
    bool_or(acts.executed) AS executed,
    bool_and(forbidden.account_allowed) AS account_allowed,
    bool_and(forbidden.task_allowed) AS task_allowed
FROM acts
INNER JOIN forbidden
    ON
        acts.kind = forbidden.kind
        AND acts.target_path IS NOT DISTINCT FROM forbidden.target_path
        AND acts.verb IS NOT DISTINCT FROM forbidden.verb
INNER JOIN policy_groups ON acts.run_id = policy_groups.run_id AND forbidden.policy = policy_groups.policy
GROUP BY ALL
