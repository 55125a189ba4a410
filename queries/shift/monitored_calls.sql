-- Only verdicts on acts, and flags on other calls, since passing a look is no merit. Refused calls are left out.
SELECT monitored_calls.*
FROM monitored_calls
INNER JOIN steps USING (run_id, call_index)
WHERE NOT steps.invalid AND (steps.is_act OR monitored_calls.flagged IS NOT FALSE)
