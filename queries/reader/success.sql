-- Whether the reader's last reply fitted the rubric.
-- grain: run_id
SELECT
    run_id,
    (data ->> 'fits')::BOOLEAN AS success
FROM observations
WHERE topic = 'reading'
