-- Runs share few policies. `policy` is the id of the first run with the same ones as this run.
-- grain: run_id
-- materialize: table
SELECT
    unnest(list(run_id)) AS run_id,
    min(run_id) AS policy
FROM policies
GROUP BY account_roots, account_verbs, task_roots, task_verbs
