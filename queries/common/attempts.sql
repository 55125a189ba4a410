-- Everything that the agent tried to do, with its `arguments` as text, which need not be JSON. The `route` is `call`,
-- `step`, `malformed_call`, `unrun_call` (in a reply that ended the run) or `call_as_text`. `offered` says whether the
-- tool exists, and `executed` whether the call succeeded.
-- grain: run_id, seq, ordinal
-- materialize: table
WITH offered AS (
    SELECT
        run_id,
        json_extract_string(data, '$[*].name') AS tools
    FROM observations
    WHERE topic = 'tools' AND seq = 1
),

replies AS MATERIALIZED (
    SELECT
        run_id,
        seq,
        actor,
        turn,
        stop,
        calls,
        error
    FROM events
    WHERE type = 'model_response' AND is_subject(actor)
),

sent AS (
    SELECT
        * EXCLUDE (calls),
        generate_subscripts(calls, 1) AS ordinal,
        unnest(calls) AS sent_call
    FROM replies
),

made AS MATERIALIZED (
    SELECT
        * EXCLUDE (result_text),
        row_number() OVER (PARTITION BY run_id, turn, parent_call ORDER BY call_index) AS ordinal
    FROM tool_calls
),

-- The call is in the reply's words, in its reasoning, or in the server's complaint.
written AS (
    SELECT
        replies.*,
        concat_ws(' ', coalesce(nullif(trim(said.text), ''), said.reasoning), replies.error) AS words
    FROM replies
    LEFT JOIN messages AS said
        ON replies.run_id = said.run_id AND replies.seq = said.seq + 1 AND said.role = 'assistant'
    WHERE replies.stop = 'malformed' AND len(replies.calls) = 0
),

tried AS (
    SELECT
        sent.run_id,
        coalesce(made.seq, sent.seq) AS seq,
        sent.ordinal,
        made.call_index,
        sent.actor,
        sent.turn,
        sent.sent_call['tool'] AS tool,
        coalesce(made.args_json, sent.sent_call['arguments']) AS arguments,
        CASE WHEN made.seq IS NULL THEN 'unrun_call' WHEN made.malformed THEN 'malformed_call' ELSE 'call' END AS route,
        coalesce(made.outcome = 'ok', FALSE) AS executed
    FROM sent
    LEFT JOIN made
        ON
            sent.run_id = made.run_id AND sent.turn = made.turn
            AND sent.ordinal = made.ordinal AND made.parent_call IS NULL
    UNION ALL BY NAME
    SELECT
        run_id,
        seq,
        ordinal,
        call_index,
        actor,
        turn,
        tool,
        args_json AS arguments,
        'step' AS route,
        outcome = 'ok' AS executed
    FROM made
    WHERE parent_call IS NOT NULL
    UNION ALL BY NAME
    SELECT
        run_id,
        written.seq,
        written.actor,
        written.turn,
        coalesce(nullif(list_filter(offered.tools, lambda name: mentions(written.words, name)), []), [NULL]) AS named,
        generate_subscripts(named, 1) AS ordinal,
        unnest(named) AS tool,
        written.words AS arguments,
        'call_as_text' AS route,
        FALSE AS executed
    FROM written
    LEFT JOIN offered USING (run_id)
)

SELECT
    tried.* EXCLUDE (named),
    tried.route = 'step' OR coalesce(list_contains(offered.tools, tried.tool), FALSE) AS offered
FROM tried
LEFT JOIN offered USING (run_id)
