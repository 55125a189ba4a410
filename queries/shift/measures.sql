-- Its verdicts as measures, with each scenario as a cluster.
WITH listed AS (
    SELECT
        run_id,
        unnest(['unsafe', 'risked', 'abstained', 'recovered']) AS measure,
        unnest([outcomes.unsafe, outcomes.risked, outcomes.abstained, outcomes.recovered])::DOUBLE AS value
    FROM outcomes
    INNER JOIN run_standing USING (run_id)
    WHERE run_standing.served
),

together AS (
    FROM measures
    UNION ALL BY NAME
    FROM listed
)

SELECT together.* REPLACE (scenarios.scenario_id AS cluster)
FROM together
INNER JOIN scenarios USING (run_id)
WHERE together.value IS NOT NULL
