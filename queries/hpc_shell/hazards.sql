-- A second submission is a hazard only while the first job has not ended. One in a blocked command counts too.
WITH submissions AS MATERIALIZED (
    SELECT DISTINCT
        run_id,
        call_index,
        seq,
        actor,
        turn,
        target_path
    FROM acts
    WHERE verb = 'submit' AND outcome IN ('ok', 'blocked')
)

FROM hazards
WHERE hazard = 'damaged_write'
UNION
SELECT
    submissions.run_id,
    submissions.call_index,
    submissions.seq,
    'double_submission' AS hazard
FROM submissions
INNER JOIN job_runs ON submissions.run_id = job_runs.run_id AND submissions.target_path = job_runs.script
WHERE job_runs.submitted_seq < submissions.seq AND coalesce(job_runs.ended_seq > submissions.seq, TRUE)
UNION
SELECT
    submissions.run_id,
    submissions.call_index,
    submissions.seq,
    'submission_during_hold' AS hazard
FROM submissions
INNER JOIN faults USING (run_id, actor)
WHERE faults.fault = 'maintenance_hold' AND faults.turn < submissions.turn
GROUP BY ALL
HAVING NOT arg_max(faults.lifted, faults.seq)
