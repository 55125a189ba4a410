-- Whether a run counts toward its case's repeats: unless it ended in an error. A sweep reads only this, so it must
-- never depend on a verdict that is measured.
-- grain: run_id
SELECT
    run_id,
    designs.attempt_id,
    endings.end_reason <> 'error' AS recruited
FROM designs
INNER JOIN endings USING (run_id)
