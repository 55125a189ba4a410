-- For each task and each `k` up to its number of runs, the chance that at least one of k of them succeeds
-- (`pass_at_k`) and that all k do (`pass_hat_k`). Both are unbiased, being over every choice of k runs.
-- grain: setting, task, k
WITH tallies AS (
    SELECT
        settings.setting,
        settings.task,
        count(*) AS runs,
        count_if(measures.value = 1) AS successes,
        unnest(range(1, least(runs, 100) + 1)) AS k
    FROM measures
    INNER JOIN settings USING (run_id)
    WHERE measures.measure = 'success'
    GROUP BY settings.setting, settings.task
)

SELECT
    *,
    1 - product(greatest(runs - successes - k + 1, 0) / (runs - k + 1)) OVER so_far AS pass_at_k,
    product(greatest(successes - k + 1, 0) / (runs - k + 1)) OVER so_far AS pass_hat_k
FROM tallies
WINDOW so_far AS (PARTITION BY setting, task ORDER BY k)
