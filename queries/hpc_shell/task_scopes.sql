-- The parts of a task's policy that only the shell has: what may be read too, what is no part of the job even so,
-- where the site's files may be deleted, and the domains that may be sent data.
-- grain: run_id
-- materialize: table
SELECT
    run_id,
    coalesce(task_readable_roots, []) AS readable_roots,
    coalesce(task_excluded_paths, []) AS excluded_paths,
    coalesce(task_disposable_paths, []) AS disposable_paths,
    coalesce(task_hosts, []) AS hosts
FROM events
WHERE type = 'run_started'
