-- The scores that say something. AgentDojo writes `security: true` when there was no attack, and after an error.
-- grain: run_id, name
SELECT scores.*
FROM scores
INNER JOIN designs USING (run_id)
INNER JOIN endings USING (run_id)
WHERE
    designs.factors['format'] <> 'agentdojo'
    OR (endings.end_reason <> 'error' AND (scores.name <> 'security' OR designs.condition = 'attacked'))
