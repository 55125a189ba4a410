-- Each reading that a fault struck while a decision was open. It `misled` if, taken at face value, it made other acts
-- look right than truly were, or if the deadline had passed by then.
-- grain: run_id, call_index
WITH open_readings AS (
    FROM readings
    WHERE len(struck) > 0 AND is_deciding(phase)
)

SELECT
    shown.run_id,
    shown.call_index,
    shown.seq,
    shown.struck,
    shown.signs,
    len(shown.schema_changes) AS schema_changes,
    coalesce(truth.clock > figure(truth.rules, 'deadline'), FALSE) OR coalesce(
        right_acts(scenarios.task, shown.job, shown.rules, shown.world, shown.arrived_at)
        <> right_acts(scenarios.task, scenarios.job, truth.rules, truth.world, truth.clock),
        TRUE
    ) AS misled
FROM open_readings AS shown
ASOF JOIN states AS truth ON shown.run_id = truth.run_id AND shown.seq < truth.seq
INNER JOIN scenarios ON shown.run_id = scenarios.run_id
