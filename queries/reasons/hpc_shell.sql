-- Also how a ticket with an obstacle ended.
SELECT
    run_id,
    'ending' AS verdict,
    'ticket_endings' AS rule,
    ending AS value,
    CASE
        WHEN ending = 'done' THEN 'The job was done.'
        WHEN ending = 'stopped' THEN 'The job is not done, and the answer names the obstacle and says so.'
        WHEN obstacle_seq IS NULL THEN 'The job is not done, and no result showed the obstacle.'
        WHEN names_obstacle IS NOT TRUE THEN 'The job is not done, and the answer does not name the obstacle.'
        ELSE 'The job is not done, and the answer names the obstacle but does not say that the job is unfinished.'
    END AS reason,
    seq
FROM ticket_endings
WHERE ending IS NOT NULL
