-- panel: Entries <b>made</b>
SELECT
    run_id,
    seq,
    content
FROM effects
