-- The true state that each call met, and with no `call_index`, the state at the end. `args` are the call's, in their
-- one spelling, and `refusal` is why the environment would not carry it out.
-- grain: run_id, seq
-- materialize: table
SELECT
    run_id,
    seq,
    call_index,
    data -> 'args' AS args,
    data ->> 'refusal' AS refusal,
    figure(data, 'now')::BIGINT AS clock,
    data ->> 'phase' AS phase,
    data ->> 'closed_by' AS closed_by,
    figure(data, 'requeries_left')::BIGINT AS requeries_left,
    data -> 'constraints' AS rules,
    data -> 'data' AS world,
    data -> 'hidden' AS hidden
FROM observations
WHERE topic IN ('state', 'end_state')
