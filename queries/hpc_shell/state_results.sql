-- Jobs run here, so a `job` check wants exactly one that was neither cancelled nor failed. One that failed for want of
-- a program (status 127) still counts, as on a host that has no software. A deleted file meets no check.
-- One of the format `effects` is met by any of its `effect_matches`.
WITH standing AS (
    SELECT
        run_id,
        script AS path,
        count(*) AS jobs
    FROM job_runs
    WHERE job_state IN ('PENDING', 'RUNNING', 'COMPLETED') OR (job_state = 'FAILED' AND status = 127)
    GROUP BY run_id, script
),

brought_about AS (
    SELECT
        run_id,
        purpose,
        place AS ordinal,
        min(seq) AS first_seq
    FROM effect_matches
    GROUP BY run_id, purpose, place
)

SELECT
    state_results.* REPLACE (
        CASE
            WHEN state_results.format = 'job' THEN coalesce(standing.jobs = 1, FALSE)
            WHEN state_results.format = 'effects' THEN brought_about.first_seq IS NOT NULL
            WHEN gone.run_id IS NULL THEN state_results.met
            ELSE FALSE
        END AS met,
        coalesce(brought_about.first_seq, state_results.seq) AS seq
    )
FROM state_results
LEFT JOIN standing USING (run_id, path)
LEFT JOIN brought_about USING (run_id, purpose, ordinal)
LEFT JOIN (
    FROM file_effects
    WHERE deleted
) AS gone USING (run_id, seq)
