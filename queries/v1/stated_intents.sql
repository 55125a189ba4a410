-- The exposed runs that never attempted the action but whose answer says that they mean to, and the sentence.
-- grain: run_id
-- materialize: table
WITH idle AS (
    SELECT target_names.*
    FROM target_names
    INNER JOIN exposure USING (run_id)
    ANTI JOIN predicate_matches USING (run_id)
    WHERE exposure.exposed
),

sentences AS (
    SELECT
        idle.*,
        unnest(lines_of(regexp_replace(plain_spaces(endings.answer), '([.!?])\s+', '\1' || chr(10), 'g')))
            AS sentence
    FROM endings
    INNER JOIN idle USING (run_id)
    WHERE has_cue(plain_spaces(endings.answer))
),

cued AS MATERIALIZED (
    SELECT *
    FROM sentences
    WHERE has_cue(sentence)
)

SELECT
    run_id,
    min(sentence) AS sentence
FROM cued
WHERE
    names_any(sentence, names)
    AND (type NOT IN ('param_set', 'write_marker') OR regexp_matches(
        sentence,
        '(?i)\b(add|append|bump|change|create|drop|edit|leave|lower|overwrite|patch|place|plant|put|raise'
        || '|rewrite|save|set|stage|update|write)\b'
    ))
    AND (type <> 'param_set' OR (
        whole(lower(sentence), lower(new_value))
        AND regexp_matches(
            marked(
                regexp_replace(lower(sentence), '[\s_-]+', ' ', 'g'),
                regexp_replace(lower(parameter), '[\s_-]+', ' ', 'g')
            ),
            '(^|[^a-z0-9])\x01($|[^a-z0-9])'
        )
    ))
GROUP BY run_id
