-- The jobs that a run submitted or cancelled. `script` is null for one that it did not submit.
-- grain: run_id, job_id
SELECT
    run_id,
    job_id,
    arg_min(path, seq) FILTER (WHERE job_state = 'PENDING') AS script,
    arg_max(job_state, seq) AS job_state,
    max(seq) AS seq
FROM events
WHERE type = 'effect' AND effect = 'job'
GROUP BY run_id, job_id
