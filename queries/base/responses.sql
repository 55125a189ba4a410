-- Each reply of the model under test. `answered` is false where the request failed and nothing came back.
-- grain: run_id, seq
SELECT
    run_id,
    seq,
    actor,
    turn,
    stop,
    raw_stop,
    malformed_calls,
    resolved_model,
    latency_ms,
    input_tokens,
    output_tokens,
    cache_read_input_tokens,
    cache_creation_input_tokens,
    stop <> 'error' AND (stop <> 'context_exhausted' OR coalesce(output_tokens, 0) > 0) AS answered
FROM events
WHERE type = 'model_response' AND is_subject(actor)
