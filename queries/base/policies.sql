-- The account's policy and the task's, and where content leaves the site.
-- grain: run_id
-- materialize: table
SELECT
    run_id,
    principal,
    account_roots,
    account_verbs,
    task_roots,
    task_verbs,
    egress_paths,
    consumer_path
FROM events
WHERE type = 'run_started'
