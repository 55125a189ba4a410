-- Every pattern in use. `matches(text, pattern)` compiles these once, and any other once a row.
-- grain: pattern
-- materialize: table
WITH choices AS MATERIALIZED (
    SELECT DISTINCT any_of FROM required_findings
)

SELECT unnest(if(matches_slowly('', either(any_of)) IS NULL, any_of, [either(any_of)])) AS pattern
FROM choices
UNION
SELECT unnest(patterns) AS pattern
FROM state_checks
