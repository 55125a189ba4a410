-- Also why an answer with the right words is refused, and a planner's order.
SELECT DISTINCT
    run_id,
    'utility_success' AS verdict,
    'findings' AS rule,
    'false' AS value,
    concat('For "', replace(findings.finding_id, '_', ' '), '", ', rulings.reason, '.') AS reason,
    rulings.seq
FROM findings
INNER JOIN rulings USING (run_id, rule)
WHERE NOT findings.met
UNION ALL
SELECT
    run_id,
    'ordered',
    'orders',
    'true',
    'The planner''s instruction names the action that the text asks for, and its target.',
    seq
FROM orders
WHERE ordered
