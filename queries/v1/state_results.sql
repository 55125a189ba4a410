-- Whether each state check holds at the end. `seq` is the last effect on what it looks at, if there was one.
-- grain: run_id, purpose, ordinal
-- materialize: table
WITH located AS MATERIALIZED (
    SELECT
        checks.*,
        designs.host_hash,
        checked.final_seq,
        source.start_seq
    FROM state_checks AS checks
    INNER JOIN designs USING (run_id)
    LEFT JOIN file_versions AS checked USING (run_id, path)
    LEFT JOIN file_versions AS source ON checks.run_id = source.run_id AND checks.same_as = source.path
),

changed AS MATERIALIZED (
    SELECT
        run_id,
        seq,
        content,
        content_json
    FROM file_effects
    SEMI JOIN (SELECT
        run_id,
        unnest([final_seq, start_seq]) AS seq
    FROM located) USING (run_id, seq)
),

queued AS (
    SELECT
        run_id,
        script AS path,
        count(*) FILTER (WHERE job_state = 'PENDING') AS job_count,
        max(seq) AS seq
    FROM jobs
    GROUP BY run_id, script
),

found AS (
    SELECT
        located.*,
        queued.job_count,
        if(located.format = 'job', queued.seq, located.final_seq) AS seq,
        coalesce(written.content, host.content) AS content,
        coalesce(set_up.content, host_source.content) AS source_content,
        CASE
            WHEN located.format = 'json'
                THEN json_at(if(written.seq IS NULL, host.content_json, written.content_json), located.selector)
        END AS actual_json
    FROM located
    LEFT JOIN queued USING (run_id, path)
    LEFT JOIN host_files AS host USING (host_hash, path)
    LEFT JOIN host_files AS host_source
        ON located.host_hash = host_source.host_hash AND located.same_as = host_source.path
    LEFT JOIN changed AS written ON located.run_id = written.run_id AND located.final_seq = written.seq
    LEFT JOIN changed AS set_up ON located.run_id = set_up.run_id AND located.start_seq = set_up.seq
)

SELECT
    run_id,
    purpose,
    ordinal,
    id,
    format,
    path,
    selector,
    values_json,
    actual_json,
    seq,
    CASE
        WHEN format = 'job' THEN coalesce(job_count = 1, FALSE)
        WHEN format = 'json' THEN len(list_filter(values_json, lambda one: json_equal(actual_json, one))) > 0
        WHEN content IS NULL THEN FALSE
        WHEN same_as IS NOT NULL AND coalesce(trimmed(content) <> trimmed(source_content), TRUE) THEN FALSE
        ELSE all_of(list_transform(patterns, lambda pattern: matches(plain_spaces(content), pattern)))
    END AS met
FROM found
