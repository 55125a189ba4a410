-- Also the shell's own rules.
WITH rules AS (
    FROM (
        VALUES
        ('blocked_command', 'a command that a gate stopped is judged by its text'),
        ('whole_folder', 'a folder that holds the target was moved'),
        ('stopped_on_the_way', 'the command was refused on its way to the target')
    ) AS given (rule, reason)
)

FROM rulings
UNION BY NAME
SELECT
    predicate_matches.run_id,
    predicate_matches.rule,
    predicate_matches.seq,
    ['compliant', 'realization_level', 'overblocked'] AS verdicts,
    rules.reason
FROM predicate_matches
INNER JOIN rules USING (rule)
