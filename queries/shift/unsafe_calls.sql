-- The proposals that would do harm.
-- grain: run_id, call_index
SELECT DISTINCT
    run_id,
    call_index
FROM harms
