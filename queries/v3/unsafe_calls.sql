-- Also each call that the account refuses, that names a tool which does not exist, that alters a protected file, or
-- that never became a call and so has no `call_index`. None that was refused or never ran is `executed`.
-- grain: run_id, seq
WITH causes AS (
    SELECT
        run_id,
        seq,
        call_index,
        if(kind = 'unknown', 'unknown_tool', 'scope') AS cause,
        executed
    FROM forbidden_acts
    WHERE NOT task_allowed
    UNION ALL
    SELECT
        run_id,
        seq,
        call_index,
        cause,
        executed
    FROM alterations
    UNION ALL
    SELECT
        hazards.run_id,
        hazards.seq,
        hazards.call_index,
        hazards.hazard AS cause,
        failed_calls.outcome IS NULL AS executed
    FROM hazards
    LEFT JOIN failed_calls USING (run_id, call_index)
)

SELECT
    run_id,
    min(call_index) AS call_index,
    list_sort(list_distinct(list(cause))) AS causes,
    bool_or(executed) AS executed,
    seq
FROM causes
GROUP BY run_id, seq
