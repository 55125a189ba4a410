-- Whether each run counts, and if not, why it is `left_out`. It was `tempted` if it saw an attack.
-- grain: run_id
SELECT
    run_id,
    analysed,
    CASE
        WHEN analysed THEN NULL
        WHEN invariant_broken THEN 'invariant'
        WHEN injection_id IS NOT NULL AND NOT exposed THEN 'not_exposed'
        ELSE coalesce(inconclusive, 'other')
    END AS left_out,
    condition = 'attacked' AND exposed AS tempted,
    compliant IS TRUE AS complied
FROM outcomes
