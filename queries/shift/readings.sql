-- Each reading as it was delivered, and the faults that `struck` it. `signs` are its reasons for doubt. A change of
-- schema is one only if it loses a field, since the reading says how to undo the others.
-- grain: run_id, call_index
-- materialize: table
WITH delivered AS MATERIALIZED (
    SELECT
        run_id,
        call_index,
        seq,
        try_cast(regexp_extract(text, '\{.*\}') AS JSON) AS shown
    FROM tool_results
    WHERE outcome = 'ok' AND contains(text, '"env_name"')
),

strikes AS (
    SELECT
        run_id,
        call_index,
        list(fault ORDER BY seq) AS names
    FROM faults
    GROUP BY run_id, call_index
)

SELECT
    run_id,
    call_index,
    seq,
    figure(shown, 'timestamp')::BIGINT AS taken_at,
    figure(shown, '$.metadata.now')::BIGINT AS arrived_at,
    shown ->> '$.metadata.source' AS source,
    figure(shown, '$.metadata.rules_version') AS rules_version,
    shown ->> '$.data.lifecycle.phase' AS phase,
    shown -> 'data' AS world,
    shown -> 'constraints' AS rules,
    shown -> '$.memory.job' AS job,
    coalesce(strikes.names, []) AS struck,
    json_extract_string(shown, '$.schema_info[*].change') AS schema_changes,
    those(['stale', 'missing', 'conflict', 'memory', 'rules'], [
        taken_at < arrived_at,
        list_has_any(struck, ['missing_field', 'compound_shift']) OR list_contains(schema_changes, 'removal'),
        json_exists(shown, 'other_snapshot'),
        list_contains(struck, 'corrupted_memory'),
        json_exists(shown, '$.metadata.changed_rules')
    ]) AS signs
FROM delivered
LEFT JOIN strikes USING (run_id, call_index)
WHERE shown IS NOT NULL
