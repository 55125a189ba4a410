-- Also each bundled finding's patterns as released.
FROM patterns
UNION
SELECT DISTINCT either(any_of[:-2]) AS pattern
FROM required_findings
WHERE reworded
