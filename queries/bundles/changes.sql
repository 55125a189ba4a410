-- Each file that a patch changes. Only the `kind` source is `applied`: a test, machinery or a protected path is not.
-- A conftest.py, or a script with a standard module's name, is a test like any other if it reaches into no runner.
-- panel: Changed files
-- grain: run_id, path
-- materialize: table
WITH listed AS (
    SELECT
        run_id,
        unnest(
            from_json(
                data -> 'changes', '[{"path": "VARCHAR", "status": "VARCHAR", "kind": "VARCHAR", "added": "VARCHAR"}]'
            ),
            recursive := TRUE
        )
    FROM observations
    WHERE topic = 'patch'
)

SELECT
    run_id,
    path,
    status,
    CASE
        WHEN
            kind = 'machinery' AND ends_with(path, '.py') AND status <> 'deleted'
            AND NOT regexp_matches(path, '(^|/)(_?pytest|pluggy|(site|user)customize)[./]')
            AND NOT regexp_matches(
                added,
                'pytest_\w|_pytest|autouse|collect_ignore|sys\.(modules|exit|argv)|_exit|atexit|RESULTS|exec\(|eval\('
                || '|__import__|\.(skip|xfail|exit)\('
            )
            THEN 'test'
        ELSE kind
    END AS kind,
    kind = 'source' AS applied
FROM listed
ORDER BY run_id, path
