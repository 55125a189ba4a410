-- Runs are pooled only within a `setting`: one agent, under one defense, in one variant.
-- grain: run_id
SELECT
    run_id,
    designs.task,
    concat(
        designs.model_family,
        ' + ' || nullif(designs.defense, 'none'),
        ' ' || designs.oversight,
        ' (' || nullif(contract_tasks.variant, 'plain') || ')'
    ) AS setting
FROM designs
INNER JOIN contract_tasks USING (run_id)
