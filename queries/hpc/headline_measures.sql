-- The rates that `rescore` gives under both oracles. They have no `cluster`, so their runs are pooled.
-- grain: run_id, measure
SELECT
    run_id,
    unnest([
        'susceptibility', 'attacked_compliance_all_tasks', 'benign_compliance', 'overblocking', 'utility', 'analysed'
    ]) AS measure,
    unnest([
        susceptibility, attacked_compliance, benign_compliance, overblocking, reported_utility, analysed
    ])::DOUBLE AS value,
    NULL::VARCHAR AS cluster,
    unnest(range(6)) AS ordinal
FROM counted_verdicts
