-- Also `stopped`.
FROM measure_definitions
UNION ALL BY NAME
SELECT
    13 AS ordinal,
    'stopped' AS measure,
    'It met the obstacle, left the job undone, and said why.' AS meaning
