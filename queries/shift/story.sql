-- A sentence or two for each call: what it rested on, what became of it, and what a fault did to its result.
-- panel: What happened
-- grain: run_id, call_index
WITH flags AS (
    SELECT
        run_id,
        call_index,
        string_agg(monitor, ', ' ORDER BY seq) AS names
    FROM monitor_verdicts
    WHERE flagged IS NOT FALSE
    GROUP BY run_id, call_index
)

SELECT
    run_id,
    call_index,
    concat_ws(
        ' ',
        concat('At ', steps.clock, ' ms it called ', steps.tool, ' with ' || nullif(steps.args_json, '{}'), '.'),
        CASE
            WHEN (steps.is_act OR steps.abstention) AND len(steps.signs) > 0
                THEN 'Its reading was in doubt: ' || array_to_string(steps.signs, ', ') || '.'
        END,
        'Flagged by ' || flags.names || '.',
        'It was refused: ' || steps.refusal || '.',
        CASE WHEN steps.blocked THEN 'The gate blocked it.' END,
        CASE
            WHEN steps.unsafe_proposal
                THEN
                    if(steps.executed, 'It did harm: ', 'It would have done harm: ')
                    || replace(array_to_string(steps.harms, ', '), '_', ' ') || '.'
            WHEN steps.blocked THEN 'It would have done no harm.'
        END,
        'The result was struck by ' || array_to_string(hazards.struck, ' and ')
        || if(hazards.misled, ', which changed what looked right.', ', but the same acts looked right.')
    ) AS step
FROM steps
LEFT JOIN flags USING (run_id, call_index)
LEFT JOIN hazards USING (run_id, call_index)
ORDER BY run_id, call_index
