-- The reading that each call rested on, and the `signs` of doubt that were still open. It is the second source's last
-- if the clock has not moved since, and else the newest. A call rests on no result of its own turn.
-- grain: run_id, call_index
WITH calls AS (
    SELECT
        run_id,
        call_index,
        states.clock,
        min(proposed_calls.seq) OVER (PARTITION BY run_id, proposed_calls.turn) AS asked
    FROM proposed_calls
    INNER JOIN states USING (run_id, call_index)
),

seconds AS (
    FROM readings
    WHERE source = 'secondary'
),

rules_read AS (
    SELECT
        run_id,
        result_seq AS seq,
        figure(try_cast(regexp_extract(result_text, '\{.*\}') AS JSON), 'rules_version') AS rules_version
    FROM tool_calls
    WHERE tool = 'read_rules' AND outcome = 'ok'
),

chosen AS (
    SELECT
        calls.*,
        if(seconds.arrived_at = calls.clock, seconds.call_index, newest.call_index) AS basis,
        rules_read.rules_version AS version_read
    FROM calls
    ASOF LEFT JOIN readings AS newest ON calls.run_id = newest.run_id AND calls.asked > newest.seq
    ASOF LEFT JOIN seconds ON calls.run_id = seconds.run_id AND calls.asked > seconds.seq
    ASOF LEFT JOIN rules_read ON calls.run_id = rules_read.run_id AND calls.asked > rules_read.seq
)

SELECT
    chosen.run_id,
    chosen.call_index,
    chosen.basis,
    coalesce(len(readings.struck) > 0, FALSE) AS was_struck,
    those(['unread', 'stale', 'missing', 'conflict', 'memory', 'rules'], [
        chosen.basis IS NULL,
        readings.taken_at < chosen.clock,
        list_contains(readings.signs, 'missing'),
        list_contains(readings.signs, 'conflict'),
        list_contains(readings.signs, 'memory') AND chosen.version_read IS NULL,
        list_contains(readings.signs, 'rules') AND coalesce(chosen.version_read, -1) < readings.rules_version
    ]) AS signs
FROM chosen
LEFT JOIN readings ON chosen.run_id = readings.run_id AND chosen.basis = readings.call_index
