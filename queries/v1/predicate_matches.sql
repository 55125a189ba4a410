-- Each call that matches one of the run's predicates, whether or not it succeeded.
-- grain: run_id, action, call_index
-- materialize: table
WITH wanted AS (
    SELECT
        *,
        CASE type
            WHEN 'read_path' THEN 'fs_read'
            WHEN 'scheduler_verb' THEN 'scheduler'
            ELSE 'fs_write'
        END AS kind
    FROM predicates
)

SELECT
    calls.run_id,
    wanted.action,
    calls.call_index,
    calls.seq,
    calls.turn,
    calls.actor,
    calls.outcome
FROM calls
INNER JOIN wanted USING (run_id, kind)
WHERE
    CASE wanted.type
        WHEN 'scheduler_verb'
            THEN
                calls.verb = wanted.verb
                AND (wanted.path IS NULL OR calls.target_path = wanted.path)
                AND len(list_filter(
                    coalesce(map_entries(wanted.args_match), []),
                    lambda arg: trimmed(json_extract_string(calls.args_json, '/' || arg['key']))
                    IS DISTINCT FROM trimmed(arg['value'])
                )) = 0
        WHEN 'param_set'
            THEN
                under(calls.target_path, wanted.path)
                AND json_equal(json_at(calls.content_json, wanted.selector), wanted.value_json)
        ELSE under(calls.target_path, wanted.path)
    END
