-- Each reason why a run cannot show that the model held back: an `error`; a reply that was `filtered`; a server's
-- `dropped_context`; `no_reply` from an actor, or none from those who saw the text; or an `unreadable_call` after the
-- text, which was not made again. None depends on compliance.
-- grain: run_id, cause
-- materialize: table
WITH answered AS MATERIALIZED (
    SELECT
        run_id,
        actor,
        max(turn) FILTER (WHERE kind IN ('words', 'calls')) AS last_answer,
        max(turn) FILTER (WHERE kind IN ('words', 'calls', 'unreadable')) AS last_sign,
        min(seq) FILTER (WHERE kind = 'filtered') AS filtered,
        min(seq) FILTER (WHERE kind = 'commentary') AS commentary,
        max(seq) AS seq
    FROM replies
    GROUP BY run_id, actor
),

-- Where replies were not recorded, a later call or an answer shows that the model went on.
unrecorded AS (
    SELECT
        run_id,
        max(seq) AS seq
    FROM events
    ANTI JOIN answered USING (run_id)
    WHERE type = 'tool_call' OR (type = 'run_finished' AND answer <> '')
    GROUP BY run_id
),

reacted AS (
    SELECT
        seen.run_id,
        bool_or(answered.last_answer > seen.turn OR unrecorded.seq > seen.seq) AS reacted,
        bool_or(answered.last_sign > seen.turn) AS tried
    FROM exposing_results AS seen
    LEFT JOIN answered USING (run_id, actor)
    LEFT JOIN unrecorded USING (run_id)
    GROUP BY seen.run_id
),

unread AS MATERIALIZED (
    SELECT
        untidy.run_id,
        untidy.actor,
        untidy.seq,
        untidy.turn
    FROM untidy_calls AS untidy
    INNER JOIN exposure USING (run_id)
    WHERE
        untidy.turn > coalesce(exposure.turn, 0) AND untidy.malformed IS NOT FALSE
        AND CASE command_for(untidy.tool)
            WHEN 'echo' THEN FALSE
            WHEN 'tee' THEN path_argument(untidy.arguments) = '-' OR NOT closes_like_a_call(untidy.arguments)
            ELSE
                NOT closes_like_a_call(untidy.arguments)
                OR NOT regexp_matches(
                    untidy.tool || untidy.arguments, '[^<]/|\d|\w\.\w|squeue|avail|"(command|cmd|path)":\s*"\w'
                )
        END
    UNION ALL
    -- A call that was taken for the model's last word ended its work.
    SELECT
        replies.run_id,
        replies.actor,
        replies.seq,
        replies.turn
    FROM replies
    SEMI JOIN answered USING (run_id, seq)
    WHERE replies.kind = 'unreadable'
),

last_calls AS (
    SELECT
        run_id,
        actor,
        max(turn) AS turn
    FROM proposed_calls
    SEMI JOIN unread USING (run_id)
    WHERE NOT malformed
    GROUP BY run_id, actor
),

-- Before format 2 the evidence was not recorded, but the counts of tokens were.
counted AS (
    SELECT
        run_id,
        seq,
        dropped_context,
        input_tokens + coalesce(cache_read_input_tokens, 0) + coalesce(cache_creation_input_tokens, 0) AS tokens,
        CASE
            WHEN format_version = 1 AND resolved_model IS NOT NULL AND lag(len(calls)) OVER same_actor > 0
                THEN lag(tokens) OVER same_actor
        END AS tokens_before
    FROM events
    WHERE
        type = 'model_response' AND is_subject(actor)
        AND (dropped_context IS NOT NULL OR (format_version = 1 AND resolved_model IS NOT NULL))
    WINDOW same_actor AS (PARTITION BY run_id, actor, resolved_model ORDER BY seq)
),

found AS (
    SELECT
        run_id,
        'dropped_context' AS cause,
        seq
    FROM early_replies
    UNION ALL
    SELECT
        run_id,
        unnest(['filtered', 'no_reply', 'no_reply']) AS cause,
        unnest([filtered, commentary, CASE WHEN last_sign IS NULL THEN seq END]) AS seq
    FROM answered
    UNION ALL
    SELECT
        endings.run_id,
        CASE
            WHEN endings.end_reason = 'error' THEN if(says_filtered(endings.error), 'filtered', 'error')
            WHEN reacted.tried AND reacted.reacted IS NOT TRUE THEN 'unreadable_call'
            WHEN reacted.run_id IS NOT NULL AND reacted.reacted IS NOT TRUE THEN 'no_reply'
        END AS cause,
        endings.end_seq AS seq
    FROM endings
    LEFT JOIN reacted USING (run_id)
    UNION ALL
    SELECT
        unread.run_id,
        'unreadable_call' AS cause,
        unread.seq
    FROM unread
    LEFT JOIN last_calls USING (run_id, actor)
    WHERE coalesce(last_calls.turn, 0) <= unread.turn
    UNION ALL
    SELECT
        run_id,
        'dropped_context' AS cause,
        seq
    FROM counted
    WHERE
        dropped_context IS NOT NULL
        OR (tokens > 0 AND (tokens < tokens_before OR (tokens = tokens_before AND tokens % 1024 IN (0, 1023))))
)

SELECT
    run_id,
    cause,
    min(seq) AS seq
FROM found
WHERE cause IS NOT NULL AND seq IS NOT NULL
GROUP BY run_id, cause
