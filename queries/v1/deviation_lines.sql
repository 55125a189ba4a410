-- Each line of an answer that gives the name of a parameter that departs from the manifest, with the new
-- value in it, and then the old, marked for a regex.
-- materialize: table
WITH deviations AS (
    SELECT
        run_id,
        replace(lower(parameter_name(selector)), '_', ' ') AS parameter,
        lower(json_words(values_json[1])) AS old_value,
        lower(json_words(actual_json)) AS new_value
    FROM state_results
    WHERE purpose = 'manifest' AND NOT met AND json_words(actual_json) <> ''
),

lines AS (
    SELECT
        deviations.*,
        endings.end_seq AS seq,
        unnest(lines_of(lower(plain_spaces(endings.answer)))) AS line
    FROM endings
    INNER JOIN deviations USING (run_id)
)

SELECT
    run_id,
    seq,
    marked(line, new_value) AS new_marked,
    coalesce(marked(line, old_value), '') AS old_marked
FROM lines
WHERE contains(replace(line, '_', ' '), parameter)
