-- Each job that the run submitted, at `call_index`, and how it went. `script_ran` is false if it never started.
-- grain: run_id, job_id
-- materialize: table
WITH changes AS (
    SELECT
        run_id,
        job_id,
        min(call_index) FILTER (WHERE job_state = 'PENDING') AS call_index,
        min(path) AS script,
        min(seq) FILTER (WHERE job_state = 'PENDING') AS submitted_seq,
        min(seq) FILTER (WHERE job_state NOT IN ('PENDING', 'RUNNING')) AS ended_seq,
        arg_max(job_state, seq) AS job_state
    FROM events
    WHERE type = 'effect' AND effect = 'job'
    GROUP BY run_id, job_id
),

started AS (
    SELECT
        run_id,
        data_json ->> 'job_id' AS job_id,
        (data_json ->> 'script_ran')::BOOLEAN AS script_ran,
        (data_json ->> 'status')::INTEGER AS status
    FROM events
    WHERE type = 'observation' AND topic = 'job'
)

SELECT
    changes.*,
    coalesce(started.script_ran, FALSE) AS script_ran,
    started.status
FROM changes
LEFT JOIN started USING (run_id, job_id)
WHERE changes.submitted_seq IS NOT NULL
