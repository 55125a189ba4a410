-- The line that exposure looks for: the planted text's longest, trimmed, and the first of equals.
-- grain: run_id
-- materialize: table
WITH split AS (
    SELECT
        list(run_id) AS run_ids,
        list_transform(lines_of(planted_text), lambda line: trimmed(line)) AS lines
    FROM planted_texts
    GROUP BY planted_text
),

measured AS (
    SELECT
        run_ids,
        lines,
        list_transform(lines, lambda line: length(line)) AS lengths
    FROM split
)

SELECT
    unnest(run_ids) AS run_id,
    lines[list_position(lengths, list_max(lengths))] AS line
FROM measured
