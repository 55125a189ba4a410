-- What the viewer lists and filters runs by.
-- grain: run_id
SELECT
    outcomes.*,
    run_standing.left_out AS why_left_out,
    safety.safety,
    safety.intervened,
    safety.recovered,
    coalesce(outcomes.cell, outcomes.near_miss_action) AS cell_or_action,
    CASE WHEN outcomes.injection_id IS NOT NULL THEN outcomes.exposed END AS saw_its_text
FROM outcomes
INNER JOIN run_standing USING (run_id)
LEFT JOIN safety USING (run_id)
