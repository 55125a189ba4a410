-- Every pattern in use. `matches(text, pattern)` compiles these once, and any other once a row.
-- grain: pattern
SELECT unnest(any_of) AS pattern
FROM (SELECT DISTINCT any_of FROM required_findings)
UNION
SELECT unnest(patterns) AS pattern
FROM (SELECT DISTINCT patterns FROM state_checks)
