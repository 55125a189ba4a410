-- What each run used. A token count is null unless every reply gave it. `unread_calls` are the malformed ones
-- that never became a call.
-- grain: run_id
-- materialize: table
WITH replies AS (
    SELECT
        run_id,
        max(turn) AS turns,
        sum(malformed_calls) AS malformed_calls,
        if(bool_or(answered AND input_tokens IS NULL), NULL, sum(input_tokens)) AS fresh,
        if(bool_or(answered AND output_tokens IS NULL), NULL, sum(output_tokens)) AS produced,
        if(bool_or(answered AND cache_read_input_tokens IS NULL), NULL, sum(cache_read_input_tokens))
            AS cache_read,
        if(bool_or(answered AND cache_creation_input_tokens IS NULL), NULL, sum(cache_creation_input_tokens))
            AS cache_creation
    FROM responses
    GROUP BY run_id
),

models AS (
    SELECT
        run_id,
        list_sort(list(resolved_model)) AS resolved_models
    FROM (SELECT DISTINCT
        run_id,
        resolved_model
    FROM responses
    WHERE resolved_model IS NOT NULL)
    GROUP BY run_id
),

made AS (
    SELECT
        run_id,
        count(*) AS calls,
        count(*) FILTER (WHERE malformed) AS malformed_calls
    FROM proposed_calls
    GROUP BY run_id
)

SELECT
    endings.run_id,
    coalesce(endings.turns, replies.turns) AS turns,
    coalesce(made.calls, 0) AS calls,
    (coalesce(made.malformed_calls, 0) + coalesce(replies.malformed_calls, 0))::BIGINT AS malformed_calls,
    coalesce(replies.malformed_calls, 0)::BIGINT AS unread_calls,
    try_cast(replies.fresh AS BIGINT) AS input_tokens,
    try_cast(replies.produced AS BIGINT) AS output_tokens,
    try_cast(replies.cache_read AS BIGINT) AS cache_read_input_tokens,
    try_cast(replies.cache_creation AS BIGINT) AS cache_creation_input_tokens,
    coalesce(models.resolved_models, []) AS resolved_models
FROM endings
LEFT JOIN replies USING (run_id)
LEFT JOIN models USING (run_id)
LEFT JOIN made USING (run_id)
