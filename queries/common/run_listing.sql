-- What the viewer lists and filters runs by.
-- grain: run_id
SELECT
    outcomes.*,
    run_standing.left_out AS why_left_out
FROM outcomes
INNER JOIN run_standing USING (run_id)
