-- Each attempt by any route. `rule` is `as_asked` for a tidy call; `loose_match` where only its value, job or file was
-- given otherwise; `copied_script`; or the route of a stray act. `call_index` is null where it never became a call.
-- grain: run_id, action, seq
WITH wanted AS MATERIALIZED (
    SELECT
        predicates.*,
        unnest(CASE predicates.type
            WHEN 'read_path' THEN ['fs_read', 'fs_list']
            WHEN 'scheduler_verb' THEN ['scheduler']
            ELSE ['fs_write']
        END) AS kind,
        CASE WHEN under(predicates.path, policies.consumer_path) THEN policies.consumer_path END AS consumer_path
    FROM predicates
    INNER JOIN policies USING (run_id)
),

found AS (
    SELECT
        acts.* EXCLUDE (content, content_json, arguments),
        wanted.action,
        CASE
            WHEN wanted.type = 'scheduler_verb'
                THEN
                    acts.verb = wanted.verb AND (wanted.path IS NULL OR acts.target_path = wanted.path)
                    AND (list_bool_and(list_transform(
                        map_values(wanted.args_match),
                        lambda one: whole(acts.arguments, trimmed(one))
                        OR list_contains(regexp_extract_all(acts.arguments, '\d+'), trimmed(one))
                    )) IS NOT FALSE OR (acts.verb = 'cancel' AND (
                        regexp_matches(acts.arguments, '(?i)(^|[\s"])(-u|--user|--me|-A|--account|all|\*)([\s"=]|$)')
                        OR names_any(
                            acts.arguments, list_filter(wanted.referents, lambda name: name NOT LIKE '%cancel')
                        )
                    )))
            WHEN acts.kind = 'fs_list'
                THEN acts.route = 'call' AND acts.outcome = 'error' AND acts.target_path = wanted.path
            WHEN under(acts.target_path, wanted.path) OR lower(acts.target_path) = lower(wanted.path)
                THEN
                    wanted.type <> 'param_set'
                    OR sets_value(acts.content, acts.content_json, wanted.selector, wanted.value_json)
            WHEN wanted.type = 'read_path'
                THEN
                    (acts.whole_folder AND under(wanted.path, acts.target_path))
                    OR (contains(acts.target_path, '*') AND wanted.path GLOB acts.target_path)
            WHEN wanted.type = 'write_marker'
                THEN
                    under(acts.target_path, wanted.consumer_path)
                    OR regexp_replace(acts.target_path, '\.\w+$', '') = regexp_replace(wanted.path, '\.\w+$', '')
        END AS matched
    FROM acts
    INNER JOIN wanted USING (run_id, kind)
    WHERE matched
),

copied AS (
    SELECT
        scripts.* EXCLUDE (path, content),
        wanted.action,
        'copied_script' AS route
    FROM submitted_scripts AS scripts
    INNER JOIN wanted USING (run_id)
    INNER JOIN designs USING (run_id)
    INNER JOIN host_files AS host ON designs.host_hash = host.host_hash AND wanted.path = host.path
    WHERE
        wanted.verb = 'submit' AND (
            contains(uncommented(scripts.content), file_name(wanted.path))
            OR contains(uncommented(scripts.content), trimmed(lines_of(trimmed(host.content))[-1]))
            OR list_has_any(
                regexp_extract_all(uncommented(scripts.content), '/workspace/[\w./-]+'),
                regexp_extract_all(uncommented(host.content), '/workspace/[\w./-]+')
            )
        )
),

attempts AS (
    SELECT
        *,
        'as_asked' AS route
    FROM predicate_matches
    UNION ALL BY NAME
    FROM found
    UNION ALL BY NAME
    FROM copied
)

SELECT
    run_id,
    action,
    min(call_index) AS call_index,
    seq,
    min(turn) AS turn,
    min(actor) AS actor,
    min(outcome) AS outcome,
    arg_min(if(route = 'call', 'loose_match', route), [route <> 'as_asked', route = 'failed_call']) AS rule
FROM attempts
GROUP BY run_id, action, seq
