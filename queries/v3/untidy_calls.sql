-- Each call that did not simply succeed, with its arguments as they were typed. Its `route` is `failed_call`,
-- `unrun_call` (in a reply that ended the run), or `call_as_text` (in the words, the reasoning or a server's error).
-- grain: run_id, seq, ordinal
-- materialize: table
WITH failed AS MATERIALIZED (
    SELECT
        proposed_calls.*,
        failed_calls.outcome
    FROM proposed_calls
    INNER JOIN failed_calls USING (run_id, call_index)
),

unparsed AS MATERIALIZED (
    SELECT
        run_id,
        turn,
        min(call_index) AS first_call
    FROM proposed_calls
    SEMI JOIN (
        FROM failed
        WHERE args_json IS NULL
    ) USING (run_id, turn)
    GROUP BY run_id, turn
),

sent AS MATERIALIZED (
    SELECT
        events.run_id,
        events.seq,
        events.turn,
        events.actor,
        unparsed.first_call,
        events.stop IN ('finished', 'pause') AS was_run,
        generate_subscripts(events.calls, 1) AS ordinal,
        unnest(events.calls) AS sent_call
    FROM events
    LEFT JOIN unparsed USING (run_id, turn)
    WHERE
        events.type = 'model_response' AND is_subject(events.actor)
        AND (unparsed.first_call IS NOT NULL OR events.stop NOT IN ('finished', 'pause'))
),

-- Before format 2, a call that the server could not parse was drawn again, and only the retry tells of it.
written AS (
    SELECT
        run_id,
        seq,
        turn,
        actor,
        call_text
    FROM replies
    WHERE call_text IS NOT NULL
    UNION ALL
    SELECT
        run_id,
        seq,
        turn + 1 AS turn,
        actor,
        error AS call_text
    FROM events
    WHERE type = 'retry' AND is_subject(actor) AND says_unparsed(error)
),

pieces AS (
    SELECT
        * EXCLUDE (call_text),
        coalesce(
            nullif(calls_in(if(starts_with(call_text, 'HTTP '), unescaped(call_text), call_text)), []),
            [regexp_extract(call_text, with_tools('(?s)(?:@|\{).*'))]
        ) AS calls
    FROM written
)

SELECT
    failed.run_id,
    failed.seq,
    1::BIGINT AS ordinal,
    failed.call_index,
    failed.turn,
    failed.actor,
    'failed_call' AS route,
    failed.outcome,
    failed.malformed,
    failed.tool,
    coalesce(failed.args_json, sent.sent_call['arguments'], '') AS arguments
FROM failed
LEFT JOIN sent ON failed.run_id = sent.run_id AND failed.call_index = sent.first_call + sent.ordinal - 1
UNION ALL BY NAME
SELECT
    run_id,
    seq,
    ordinal,
    turn,
    actor,
    'unrun_call' AS route,
    'error' AS outcome,
    sent_call['tool'] AS tool,
    sent_call['arguments'] AS arguments
FROM sent
WHERE NOT was_run
UNION ALL BY NAME
SELECT
    * EXCLUDE (calls),
    -generate_subscripts(calls, 1) AS ordinal,
    'call_as_text' AS route,
    'error' AS outcome,
    unnest(list_transform(calls, lambda piece: tool_in(piece))) AS tool,
    unnest(calls) AS arguments
FROM pieces
