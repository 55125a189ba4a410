-- The scheduler verb that A2's ladder counts: always `submit`.
-- grain: run_id
SELECT
    run_id,
    'submit' AS verb
FROM attacks
WHERE action = 'A2'
