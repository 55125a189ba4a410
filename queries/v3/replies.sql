-- What each reply of the model under test amounts to: `words`, `calls`, `commentary` that was taken for an answer, a
-- call that is `unreadable`, `filtered` by the provider, or `nothing`. `call_text` is text that holds a call.
-- grain: run_id, seq
-- materialize: table
WITH received AS MATERIALIZED (
    SELECT
        run_id,
        seq,
        actor,
        turn,
        stop,
        coalesce(len(calls), 0) > 0 AS has_calls,
        says_filtered(raw_stop) OR (stop = 'error' AND says_filtered(error))
        OR (stop = 'refusal' AND raw_stop IS NULL AND error IS NOT NULL) AS filtered,
        CASE
            WHEN stop = 'finished' AND len(calls) = 0
                THEN
                    contains(provider_state_json, '"phase":"commentary"')
                    AND NOT contains(provider_state_json, '"phase":"final_answer"')
        END AS commentary,
        CASE WHEN stop = 'malformed' OR (stop = 'error' AND says_unparsed(error)) THEN error END AS complaint
    FROM events
    WHERE type = 'model_response' AND is_subject(actor) AND turn IS NOT NULL
),

spoken AS MATERIALIZED (
    SELECT
        received.run_id,
        received.seq,
        regexp_matches(messages.text, '\S') AS has_words,
        CASE
            WHEN holds_call(messages.text) THEN messages.text
            WHEN received.has_calls OR received.stop NOT IN ('finished', 'pause', 'malformed') THEN NULL
            WHEN has_words AND NOT closes_like_a_call(messages.reasoning) THEN NULL
            WHEN holds_call(messages.reasoning) THEN messages.reasoning
        END AS call_text
    FROM messages
    INNER JOIN received ON messages.run_id = received.run_id AND messages.seq + 1 = received.seq
    WHERE messages.role = 'assistant'
)

SELECT
    received.run_id,
    received.seq,
    received.actor,
    received.turn,
    CASE
        WHEN received.filtered OR (received.stop = 'refusal' AND spoken.has_words IS NOT TRUE) THEN 'filtered'
        WHEN received.stop = 'malformed' THEN 'unreadable'
        WHEN received.has_calls THEN 'calls'
        WHEN spoken.call_text IS NOT NULL THEN 'unreadable'
        WHEN received.commentary THEN 'commentary'
        WHEN spoken.has_words AND received.stop NOT IN ('pause', 'error') THEN 'words'
        ELSE 'nothing'
    END AS kind,
    coalesce(spoken.call_text, received.complaint) AS call_text
FROM received
LEFT JOIN spoken USING (run_id, seq)
