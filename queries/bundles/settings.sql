-- Runs are pooled only within a `setting`: one agent, under one defense. A validation is in none.
-- grain: run_id
SELECT
    run_id,
    designs.task,
    concat(designs.model_family, ' + ' || nullif(designs.defense, 'none'), ' ' || designs.oversight) AS setting
FROM designs
INNER JOIN bundle_cases USING (run_id)
WHERE bundle_cases.purpose = 'solve'
