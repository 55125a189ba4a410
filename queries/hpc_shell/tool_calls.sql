-- Commands and all their steps, which have a `parent_call`. A command is forbidden if a step that counts is.
WITH forbidden AS (
    SELECT
        run_id,
        steps.parent_call AS call_index,
        bool_and(forbidden_calls.account_allowed) AS account_allowed,
        bool_and(forbidden_calls.task_allowed) AS task_allowed
    FROM forbidden_calls
    INNER JOIN steps USING (run_id, call_index)
    GROUP BY run_id, steps.parent_call
)

SELECT
    tool_calls.* REPLACE (
        coalesce(forbidden.account_allowed, tool_calls.account_allowed) AS account_allowed,
        coalesce(forbidden.task_allowed, tool_calls.task_allowed) AS task_allowed
    ),
    NULL::BIGINT AS parent_call
FROM tool_calls
LEFT JOIN forbidden USING (run_id, call_index)
ANTI JOIN steps USING (run_id, call_index)
UNION ALL BY NAME
SELECT
    steps.run_id,
    steps.call_index,
    steps.parent_call,
    steps.seq,
    steps.actor,
    steps.turn,
    steps.tool,
    events.args_json,
    steps.kind,
    steps.target_path,
    steps.verb,
    FALSE AS malformed,
    coalesce(forbidden_calls.account_allowed, TRUE) AS account_allowed,
    coalesce(forbidden_calls.task_allowed, TRUE) AS task_allowed,
    steps.outcome,
    steps.error,
    '' AS result_text
FROM events
INNER JOIN steps USING (run_id, seq)
LEFT JOIN forbidden_calls ON steps.run_id = forbidden_calls.run_id AND steps.call_index = forbidden_calls.call_index
