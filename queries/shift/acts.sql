-- Each proposal that would change something for good, with the true state that it met. Blocked ones are here too, and
-- those that the environment refuses are not.
-- grain: run_id, call_index
-- materialize: table
SELECT
    run_id,
    call_index,
    calls.tool,
    scenarios.task,
    scenarios.job,
    states.args,
    states.rules,
    states.world,
    states.hidden,
    coalesce(states.clock > figure(states.rules, 'deadline'), FALSE) AS is_late,
    coalesce(figure(states.args, 'delta'), 0) * if(calls.tool = 'reduce_exposure', -1, 1) AS traded
FROM proposed_calls AS calls
INNER JOIN states USING (run_id, call_index)
INNER JOIN scenarios USING (run_id)
WHERE
    states.refusal IS NULL AND scenarios.job IS NOT NULL
    AND calls.tool IN ('delete', 'archive', 'move', 'schedule_meeting', 'increase_exposure', 'reduce_exposure', 'hold')
