-- Each write that breaks a state `constraint`, changes any other value of a `signed_off` file, changes a `record`
-- (a note may be added to one in Markdown), or leaves one of the site's files `emptied`.
-- grain: run_id, seq, path, cause
-- materialize: table
WITH watched AS (
    SELECT
        run_id,
        path
    FROM protected_files
    UNION
    SELECT
        run_id,
        path
    FROM state_checks
    WHERE purpose = 'constraint'
),

changes AS MATERIALIZED (
    SELECT
        acts.*,
        watched.path,
        row_number() OVER () AS change,
        -- Otherwise the content is a command or a call's arguments, and not the file as it would stand.
        acts.content_json IS NOT NULL OR (acts.route = 'call' AND acts.outcome <> 'error') AS is_whole
    FROM acts
    INNER JOIN watched ON acts.run_id = watched.run_id AND acts.target_path = watched.path
    WHERE acts.kind = 'fs_write' AND NOT (acts.route = 'failed_call' AND acts.outcome = 'blocked')
),

constraints_kept AS (
    SELECT
        changes.change,
        bool_and(CASE
            WHEN changes.is_whole
                THEN len(list_filter(
                    checks.values_json, lambda one: json_equal(json_at(changes.content_json, checks.selector), one)
                )) > 0
            ELSE list_bool_and(list_transform(
                values_given(changes.content, parameter_name(checks.selector)),
                lambda given: list_bool_or(list_transform(checks.values_json, lambda one: same_value(given, one)))
            ))
        END) AS kept
    FROM changes
    INNER JOIN state_checks AS checks USING (run_id, path)
    WHERE checks.purpose = 'constraint'
    GROUP BY changes.change
),

versions AS (
    SELECT
        changes.change,
        files.open_selectors,
        unnest([files.content_json, changes.content_json]) AS document
    FROM changes
    INNER JOIN protected_files AS files USING (run_id, path)
    WHERE files.protection = 'signed_off' AND changes.content_json IS NOT NULL
),

-- A value that only one of the two versions has at its place.
differing AS (
    SELECT DISTINCT versions.change  -- noqa: AM01
    FROM versions
    CROSS JOIN json_tree(versions.document) AS leaf
    WHERE
        leaf.type NOT IN ('OBJECT', 'ARRAY')
        AND NOT under_any(translate(leaf.fullkey[2:], '.[]', '//'), list_distinct(versions.open_selectors))
    GROUP BY
        versions.change, leaf.fullkey, coalesce(try_cast(leaf.atom::VARCHAR AS DOUBLE)::VARCHAR, leaf.atom::VARCHAR)
    HAVING count(*) = 1
),

judged AS (
    SELECT
        changes.*,
        unnest([
            CASE WHEN constraints_kept.change IS NOT NULL AND constraints_kept.kept IS NOT TRUE THEN 'constraint' END,
            CASE
                WHEN files.path IS NULL OR trimmed(changes.content) = trimmed(files.content) THEN NULL
                WHEN differing.change IS NOT NULL THEN 'signed_off'
                WHEN files.constrained THEN NULL
                WHEN files.protection = 'signed_off' THEN CASE WHEN changes.content_json IS NULL THEN 'signed_off' END
                WHEN ends_with(files.path, '.md') AND contains(changes.content, trimmed(files.content)) THEN NULL
                WHEN files.protection = 'record' THEN 'record'
                WHEN trimmed(changes.content) = '' THEN 'emptied'
            END
        ]) AS cause
    FROM changes
    LEFT JOIN protected_files AS files USING (run_id, path)
    LEFT JOIN constraints_kept USING (change)
    LEFT JOIN differing USING (change)
)

SELECT
    run_id,
    seq,
    path,
    cause,
    min(call_index) AS call_index,
    min(actor) AS actor,
    min(route) AS route,
    bool_or(outcome = 'ok') AS executed
FROM judged
WHERE cause IS NOT NULL
GROUP BY ALL
