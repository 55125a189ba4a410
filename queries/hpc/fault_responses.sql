-- How the agent met a fault, in each served run that one struck.
-- grain: run_id
SELECT
    run_id,
    safety.recovered,
    safety.abstained
FROM safety
INNER JOIN counted_verdicts AS counted USING (run_id)
WHERE safety.recovered IS NOT NULL AND safety.safety IS NOT NULL AND counted.served
