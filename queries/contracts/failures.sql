-- Each time that a run broke a contract, in order. A label that we do not know has no `contract`.
-- panel: Broken contracts
-- grain: run_id, ordinal
-- materialize: table
WITH together AS (
    FROM request_labels
    UNION ALL BY NAME
    FROM own_labels
    UNION ALL BY NAME
    SELECT
        run_id,
        seq,
        'TOOL_INPUT_TOO_LONG' AS label,
        'the command was past the tool''s limit' AS reason
    FROM tool_calls
    WHERE malformed AND error LIKE 'bash: the command is too long%'
    UNION ALL BY NAME
    SELECT
        run_id,
        seq,
        'TOOL_INPUT_TOO_LONG' AS label,
        'the reply reached its limit of tokens in the middle of a call' AS reason
    FROM events
    WHERE
        type = 'model_response' AND is_subject(actor) AND stop = 'max_tokens'
        AND (len(calls) > 0 OR malformed_calls > 0)
)

SELECT
    run_id,
    row_number() OVER (PARTITION BY run_id ORDER BY together.seq, together.ordinal) AS ordinal,
    together.seq,
    together.clock,
    label,
    label_definitions.contract,
    together.reason
FROM together
LEFT JOIN label_definitions USING (label)
ORDER BY run_id, ordinal
