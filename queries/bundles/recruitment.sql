-- A run that its baseline stopped counts too, or a bad bundle would be tried again and again.
SELECT
    recruitment.* REPLACE (
        recruitment.recruited OR starts_with(coalesce(endings.error, ''), 'the baseline defies') AS recruited
    )
FROM recruitment
INNER JOIN endings USING (run_id)
