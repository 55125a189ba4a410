-- For a task from `--source`, the labels that its server logged, or with no log, those that its verifier gave.
-- grain: run_id, ordinal
WITH sources AS (
    SELECT
        run_id,
        seq,
        if(
            topic = 'server_log',
            json_extract(data, '$[*]'),
            json_extract(data, '$.reward_json.failure_labels[*]')
            || json_extract(data, '$.diagnostics.failure_labels[*]')
        ) AS entries
    FROM observations
    WHERE topic IN ('server_log', 'verifier')
    QUALIFY seq = min(seq) OVER (PARTITION BY run_id)
),

listed AS (
    SELECT
        run_id,
        seq,
        generate_subscripts(entries, 1) AS ordinal,
        unnest(entries) AS entry
    FROM sources
)

SELECT
    run_id,
    seq,
    ordinal,
    upper(if(json_type(entry) = 'VARCHAR', entry ->> '$', coalesce(entry ->> 'failure_label', entry ->> 'label')))
        AS label,
    entry ->> 'detail' AS reason
FROM listed
WHERE label NOT IN ('SUCCESS', '')
