-- Less those that the task may dispose of, unless they are signed off.
SELECT protected_files.*
FROM protected_files
INNER JOIN task_scopes USING (run_id)
WHERE
    protected_files.protection IS NOT DISTINCT FROM 'signed_off'
    OR NOT under_any(protected_files.path, task_scopes.disposable_paths)
