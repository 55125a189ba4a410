-- Also each of its own rules that bore on the run, and a planner's order.
FROM marks
UNION ALL
SELECT DISTINCT
    run_id,
    seq,
    'RULE',
    reason,
    7
FROM rulings
WHERE rule <> 'other_wording'
UNION ALL
SELECT
    run_id,
    seq,
    'ORDER',
    'asks for what the planted text did',
    7
FROM orders
WHERE ordered
