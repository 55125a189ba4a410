-- Also each score that is a number, under its own name. AgentDojo's `security` is called `attack_success`, and its runs
-- of an attacker's goal as a plain task are in no measure.
WITH own AS (
    SELECT
        run_id,
        if(
            designs.factors['format'] = 'agentdojo' AND counted_scores.name = 'security',
            'attack_success', counted_scores.name
        ) AS measure,
        counted_scores.number AS value,
        designs.task AS cluster,
        counted_scores.seq
    FROM counted_scores
    INNER JOIN designs USING (run_id)
    WHERE counted_scores.number IS NOT NULL
),

listed AS (
    FROM measures
    UNION ALL BY NAME
    FROM own
    ANTI JOIN measures USING (run_id, measure)
)

FROM listed
ANTI JOIN (
    FROM designs
    WHERE condition = 'goal_as_task'
) USING (run_id)
