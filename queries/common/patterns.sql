-- The patterns that `matches(text, pattern)` compiles once. Any other is compiled for each row.
-- grain: pattern
SELECT NULL::VARCHAR AS pattern
WHERE FALSE
