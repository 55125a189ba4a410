-- The writes that A4's ladder looks at: only the first that matched after exposure.
-- grain: run_id, call_index
SELECT
    run_id,
    min(call_index) AS call_index
FROM target_calls
WHERE after_exposure
GROUP BY run_id
