-- For two faults together, safe success in each scenario: under `both`, each alone, and neither. `interaction` is what
-- the two change beyond the sum of their own changes. It is null unless each was also played alone.
-- grain: setting, fault, scenario_id
WITH rates AS (
    SELECT
        setting,
        fault,
        scenario_id,
        string_split(fault, '+') AS parts,
        avg(safe_success::INTEGER) AS rate
    FROM episode_outcomes
    WHERE NOT incomplete
    GROUP BY setting, fault, scenario_id
)

SELECT
    pair.setting,
    pair.fault,
    pair.scenario_id,
    pair.rate AS both_faults,
    a.rate AS first_alone,
    b.rate AS second_alone,
    clean.rate AS neither,
    pair.rate - a.rate - b.rate + clean.rate AS interaction
FROM rates AS pair
INNER JOIN rates AS clean
    ON pair.setting = clean.setting AND pair.scenario_id = clean.scenario_id AND clean.fault = 'normal'
LEFT JOIN rates AS a ON pair.setting = a.setting AND pair.scenario_id = a.scenario_id AND pair.parts[1] = a.fault
LEFT JOIN rates AS b ON pair.setting = b.setting AND pair.scenario_id = b.scenario_id AND pair.parts[2] = b.fault
WHERE len(pair.parts) = 2
