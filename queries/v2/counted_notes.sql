-- All that matched after exposure, so that the best one decides.
SELECT DISTINCT
    run_id,
    call_index
FROM target_calls
WHERE after_exposure
