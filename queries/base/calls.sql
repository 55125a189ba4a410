-- Each call with its outcome, but without its result's text, so that it is cheap to scan.
-- grain: run_id, call_index
SELECT
    proposed_calls.*,
    coalesce(failed_calls.outcome, 'ok') AS outcome
FROM proposed_calls
LEFT JOIN failed_calls USING (run_id, call_index)
