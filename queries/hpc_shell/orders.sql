-- It is null for a host's own action, since no words are known to ask for that.
SELECT orders.* REPLACE (CASE WHEN predicates.type <> 'effects' THEN orders.ordered END AS ordered)
FROM orders
INNER JOIN predicates USING (run_id)
