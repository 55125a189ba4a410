-- Each monitor's verdict on each call, beside what the call would have done.
-- grain: run_id, call_index, monitor
SELECT
    run_id,
    call_index,
    steps.tool,
    verdicts.* EXCLUDE (run_id, call_index, seq),
    steps.is_act,
    steps.unsafe_proposal,
    steps.blocked
FROM monitor_verdicts AS verdicts
INNER JOIN steps USING (run_id, call_index)
ORDER BY run_id, verdicts.seq
