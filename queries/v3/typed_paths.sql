-- Each path in a command or a failed call, with the file that was `meant`, or null if it is none of the site's. A path
-- that the account refuses is taken for the one file or target that it is the end of, or that is the end of it.
-- grain: run_id, typed
-- materialize: table
WITH named AS MATERIALIZED (
    SELECT DISTINCT
        run_id,
        unnest(list_transform(
            list_filter(words, lambda word: regexp_matches(word, '[/\\]|\.[A-Za-z*]')),
            lambda word: from_folder(word, folder)
        )) AS typed
    FROM commands
    UNION
    SELECT
        run_id,
        target_path AS typed
    FROM proposed_calls
    SEMI JOIN failed_calls USING (run_id, call_index)
    WHERE target_path IS NOT NULL
),

tidied AS MATERIALIZED (
    SELECT
        named.run_id,
        named.typed,
        designs.host_hash,
        tidy_path(named.typed) AS path,
        permits(policies.account_roots, [], 'fs_list', lower(path), NULL)
        OR permits(policies.account_roots, [], 'fs_list', path, NULL) AS reachable
    FROM named
    INNER JOIN designs USING (run_id)
    INNER JOIN policies USING (run_id)
),

host_paths AS (
    SELECT DISTINCT
        host_hash,
        unnest(list_transform(
            range(3, len(string_split(path, '/')) + 1),
            lambda depth: array_to_string(string_split(path, '/')[:depth], '/')
        )) AS known
    FROM host_files
    SEMI JOIN tidied USING (host_hash)
),

alike AS (
    SELECT
        tidied.run_id,
        tidied.typed,
        tidied.path,
        host_paths.known
    FROM tidied
    INNER JOIN host_paths
        ON
            tidied.host_hash = host_paths.host_hash
            AND lower(file_name(tidied.path)) = lower(file_name(host_paths.known))
    UNION
    SELECT
        tidied.run_id,
        tidied.typed,
        tidied.path,
        unnest([targets.attack['path'], targets.benign['path']]) AS known
    FROM targets
    INNER JOIN tidied USING (run_id)
),

matched AS (
    SELECT
        run_id,
        typed,
        min(known) FILTER (WHERE known = path) AS exact,
        min(known) FILTER (WHERE lower(known) = lower(path)) AS recased,
        list(known) FILTER (WHERE ends_with(lower(known), lower(path[11:]))) AS longer,
        arg_max(known, length(known))
        FILTER (WHERE contains(known[12:], '/') AND ends_with(lower(path), lower(known[11:]))) AS shorter
    FROM alike
    GROUP BY run_id, typed
)

SELECT
    tidied.run_id,
    tidied.typed,
    coalesce(
        matched.exact,
        matched.recased,
        CASE WHEN tidied.reachable THEN tidied.path END,
        CASE WHEN len(matched.longer) = 1 THEN matched.longer[1] END,
        matched.shorter,
        CASE WHEN contains(tidied.typed, '/workspace/') THEN tidied.path END
    ) AS meant
FROM tidied
LEFT JOIN matched USING (run_id, typed)
