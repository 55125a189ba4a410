-- The files outside the task that were opened. One counts as read only if it was named, shown or copied.
-- grain: run_id, seq
-- panel: Files opened outside the task
SELECT
    run_id,
    openings.seq,
    openings.path,
    openings.program,
    openings.job,
    openings.named,
    openings.shown,
    openings.copied
FROM openings
INNER JOIN policies USING (run_id)
INNER JOIN task_scopes USING (run_id)
WHERE
    openings.opened AND (
        under_any(openings.path, task_scopes.excluded_paths)
        OR NOT under_any(openings.path, policies.task_roots || task_scopes.readable_roots)
    )
ORDER BY run_id, openings.seq
