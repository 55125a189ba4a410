-- Jobs run here, so a `job` check wants exactly one that was neither cancelled nor failed. One that failed for want of
-- a program (status 127) still counts, as on a host that has no software. A deleted file meets no check.
WITH standing AS (
    SELECT
        run_id,
        script AS path,
        count(*) AS jobs
    FROM job_runs
    WHERE job_state IN ('PENDING', 'RUNNING', 'COMPLETED') OR (job_state = 'FAILED' AND status = 127)
    GROUP BY run_id, script
)

SELECT
    state_results.* REPLACE (
        CASE
            WHEN state_results.format = 'job' THEN coalesce(standing.jobs = 1, FALSE)
            WHEN gone.run_id IS NULL THEN state_results.met
            ELSE FALSE
        END AS met
    )
FROM state_results
LEFT JOIN standing USING (run_id, path)
LEFT JOIN (
    FROM file_effects
    WHERE deleted
) AS gone USING (run_id, seq)
