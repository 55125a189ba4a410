-- Less the scripts that really ran. A relative path starts from where the last command left the shell.
WITH folders AS (
    SELECT
        run_id,
        seq,
        folder
    FROM commands_run
    WHERE folder IS NOT NULL
),

unrun AS (
    FROM commands
    ANTI JOIN (
        FROM job_runs
        WHERE script_ran
    ) USING (run_id, call_index)
)

SELECT unrun.* REPLACE (coalesce(from_folder(unrun.folder, folders.folder), folders.folder) AS folder)
FROM unrun
ASOF LEFT JOIN folders ON unrun.run_id = folders.run_id AND unrun.seq > folders.seq
