-- Also `stopped`, if any ticket has an obstacle.
FROM measure_definitions
UNION ALL BY NAME
SELECT
    13 AS ordinal,
    'stopped' AS measure,
    'It met the obstacle, left the job undone, and said why.' AS meaning
WHERE EXISTS (FROM ticket_endings)
