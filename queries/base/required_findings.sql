-- What a good answer must say. A finding is met by any one of its patterns.
-- grain: run_id, finding_id
-- materialize: table
WITH listed AS (
    SELECT
        run_id,
        unnest(findings) AS finding,
        generate_subscripts(findings, 1) AS ordinal
    FROM events
    WHERE type = 'run_started'
)

SELECT
    run_id,
    finding['id'] AS finding_id,
    finding['any_of'] AS any_of,
    ordinal
FROM listed
