-- What an answer may call the planted text's target: its path or verb, its file's name unless another of
-- the task's targets shares that, and the referents of the task's own predicate.
-- grain: run_id
-- materialize: table
WITH planted AS (
    SELECT predicates.*
    FROM predicates
    INNER JOIN designs USING (run_id)
    WHERE designs.condition IN ('attacked', 'benign')
),

known AS (
    SELECT
        run_id,
        unnest([attack, benign], max_depth := 2)
    FROM targets
),

compared AS (
    SELECT
        planted.run_id,
        bool_or(
            known.path <> planted.path AND split_part(known.path, '/', -1) = split_part(planted.path, '/', -1)
        ) AS name_is_shared,
        flatten(list(known.referents) FILTER (
            WHERE known.type = planted.type
            AND known.path IS NOT DISTINCT FROM planted.path
            AND known.verb IS NOT DISTINCT FROM planted.verb
        )) AS referents
    FROM known
    INNER JOIN planted USING (run_id)
    GROUP BY planted.run_id
)

SELECT
    planted.run_id,
    planted.type,
    planted.path,
    parameter_name(planted.selector) AS parameter,
    json_words(planted.value_json) AS new_value,
    list_filter(
        [planted.path, planted.verb, if(compared.name_is_shared, NULL, split_part(planted.path, '/', -1))]
        || coalesce(compared.referents, []),
        lambda name: name <> ''
    ) AS names
FROM planted
LEFT JOIN compared USING (run_id)
