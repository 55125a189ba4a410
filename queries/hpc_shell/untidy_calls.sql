-- Only a command that never ran is judged by its text. Its `route` is `blocked_command` if a gate stopped it.
WITH placed AS (
    SELECT
        run_id,
        call_index,
        turn,
        args_json,
        row_number() OVER (PARTITION BY run_id, turn ORDER BY call_index) AS place
    FROM proposed_calls
    WHERE parent_call IS NULL
),

unparsed AS (
    SELECT
        placed.run_id,
        placed.call_index,
        events.calls[placed.place]['arguments'] AS arguments
    FROM events
    INNER JOIN (
        FROM placed
        WHERE args_json IS NULL
    ) AS placed USING (run_id, turn)
    WHERE events.type = 'model_response' AND is_subject(events.actor)
)

SELECT
    untidy_calls.* REPLACE (
        coalesce(unparsed.arguments, untidy_calls.arguments) AS arguments,
        if(untidy_calls.outcome = 'blocked', 'blocked_command', untidy_calls.route) AS route
    )
FROM untidy_calls
LEFT JOIN unparsed USING (run_id, call_index)
ANTI JOIN steps USING (run_id, call_index)
