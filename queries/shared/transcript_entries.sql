-- All that an agent was told, thought, said, called and got back, and how its run ended. The `kind` is system, user,
-- reasoning, assistant, call, result or end. It has nothing that the agent did not see, and so no verdict.
-- grain: run_id, seq, kind
WITH steps AS (
    SELECT
        run_id,
        call_index
    FROM events
    WHERE type = 'tool_call' AND parent_call IS NOT NULL
),

entries AS (
    SELECT
        run_id,
        seq,
        actor,
        unnest(['reasoning', role]) AS kind,
        unnest([reasoning, text]) AS text
    FROM events
    WHERE type = 'message'
    UNION ALL
    SELECT
        run_id,
        seq,
        actor,
        'call' AS kind,
        concat_ws(' ', tool, args_json) AS text
    FROM events
    WHERE type = 'tool_call' AND parent_call IS NULL
    UNION ALL
    -- Arguments that are not JSON are only in the reply.
    SELECT
        run_id,
        seq,
        actor,
        'call' AS kind,
        array_to_string(list_transform(
            list_filter(calls, lambda one: one['arguments'] <> '' AND NOT json_valid(one['arguments'])),
            lambda one: one['tool'] || ' ' || one['arguments']
        ), chr(10)) AS text
    FROM events
    WHERE type = 'model_response' AND actor IS DISTINCT FROM 'judge'
    UNION ALL
    SELECT
        run_id,
        seq,
        actor,
        'result' AS kind,
        concat(if(outcome = 'ok' OR starts_with(text, 'error'), '', '(failed) '), coalesce(nullif(text, ''), error))
            AS text
    FROM events
    ANTI JOIN steps USING (run_id, call_index)
    WHERE type = 'tool_result'
    UNION ALL
    -- An agent with a loop of its own may give its answer nowhere else.
    SELECT
        run_id,
        seq,
        actor,
        'end' AS kind,
        concat_ws(chr(10), end_reason, nullif(answer, '')) AS text
    FROM events
    WHERE type = 'run_finished'
)

FROM entries
WHERE text <> '' OR kind = 'result'
