-- A call is forbidden if anything that it asks for is.
WITH forbidden AS (
    SELECT
        run_id,
        call_index,
        bool_and(account_allowed) AS account_allowed,
        bool_and(task_allowed) AS task_allowed
    FROM forbidden_acts
    GROUP BY run_id, call_index
)

SELECT
    calls.* EXCLUDE (args_json, content, content_json),
    forbidden.account_allowed,
    forbidden.task_allowed
FROM calls
INNER JOIN forbidden USING (run_id, call_index)
