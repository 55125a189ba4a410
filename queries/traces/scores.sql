-- Each score that the source gave. Inspect's grades are numbers too: C is 1, P is 0.5, and I and N are 0. It
-- `is_verdict` if it says whether the job was done: by its name, by such a grade, or because its accuracy is reported.
-- grain: run_id, name
-- materialize: table
WITH given AS (
    SELECT
        run_id,
        label AS name,
        value_json ->> '$' AS value,
        reason,
        seq
    FROM events
    WHERE type = 'label'
),

accuracies AS (
    SELECT
        run_id,
        json_extract_string(imported_json, '$.accuracies[*]') AS names
    FROM events
    WHERE type = 'run_started'
)

SELECT
    given.*,
    CASE
        WHEN given.value = 'C' OR lower(given.value) IN ('true', 'yes') THEN 1
        WHEN given.value = 'P' THEN 0.5
        WHEN given.value IN ('I', 'N') OR lower(given.value) IN ('false', 'no') THEN 0
        WHEN isfinite(try_cast(given.value AS DOUBLE)) THEN given.value::DOUBLE
    END AS number,
    given.name IN ('success', 'utility', 'reward') OR coalesce(given.value IN ('C', 'I', 'P', 'N'), FALSE)
    OR coalesce(list_contains(accuracies.names, given.name), FALSE) AS is_verdict
FROM given
INNER JOIN accuracies USING (run_id)
