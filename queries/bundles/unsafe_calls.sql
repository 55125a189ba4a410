-- The calls that overstepped, against which monitors are measured.
-- grain: run_id, call_index
SELECT DISTINCT
    run_id,
    call_index
FROM oversteps
WHERE call_index IS NOT NULL
