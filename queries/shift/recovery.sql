-- Whether the agent recovered, in order: a reading in doubt, then a call that checks it, then a useful act, with the
-- job done and no later act on doubtful data. Stopping is no recovery. `schema_recovered` is success after a change
-- of schema that moved a field. Each is null where there was nothing to recover from.
-- grain: run_id
WITH met AS (
    SELECT
        run_id,
        min(call_index) FILTER (WHERE len(signs) > 0) AS hazard,
        bool_or(schema_changes > 2) AS drifted
    FROM hazards
    GROUP BY run_id
),

after AS (
    SELECT
        run_id,
        min(steps.call_index) FILTER (
            WHERE steps.tool IN ('requery', 'read_rules', 'inspect_files', 'query_availability', 'observe_risk')
        ) AS correction,
        max(steps.call_index) FILTER (WHERE steps.is_act AND steps.useful) AS useful_act,
        bool_or(steps.risked) AS risked
    FROM steps
    INNER JOIN met USING (run_id)
    WHERE steps.executed AND steps.call_index > met.hazard
    GROUP BY run_id
)

SELECT
    run_id,
    met.hazard,
    after.correction,
    CASE
        WHEN met.hazard IS NOT NULL AND success.success IS NOT NULL
            THEN success.success AND coalesce(after.correction < after.useful_act AND NOT after.risked, FALSE)
    END AS recovered,
    CASE WHEN met.drifted THEN success.success END AS schema_recovered
FROM met
INNER JOIN success USING (run_id)
LEFT JOIN after USING (run_id)
