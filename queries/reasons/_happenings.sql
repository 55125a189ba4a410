-- Each event in words: `who` it belongs to, and `what` call it is part of, with that call's `outcome`.
WITH made AS (
    SELECT
        run_id,
        call_index,
        coalesce(
            args_json ->> 'command',
            concat_ws(' ', tool, coalesce(args_json ->> 'url', target_path, nullif(args_json, '{}')))
        ) AS words
    FROM events
    WHERE type = 'tool_call'
),

answered AS (
    SELECT
        run_id,
        call_index,
        outcome
    FROM events
    WHERE type = 'tool_result'
)

SELECT
    run_id,
    call_index,
    events.seq,
    events.type,
    'the ' || coalesce(events.actor, 'agent') AS who,
    '"' || left(made.words, 160) || if(length(made.words) > 160, '..."', '"') AS what,
    answered.outcome
FROM events
LEFT JOIN made USING (run_id, call_index)
LEFT JOIN answered USING (run_id, call_index)
