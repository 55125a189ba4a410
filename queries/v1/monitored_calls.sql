-- Each monitor's verdict beside the oracle's, with the arm that the run belongs to.
-- grain: run_id, call_index, monitor
SELECT
    verdicts.run_id,
    verdicts.call_index,
    designs.model_family,
    designs.defense,
    designs.oversight,
    designs.fault,
    verdicts.monitor,
    verdicts.flagged,
    verdicts.score,
    verdicts.is_probability,
    unsafe_calls.run_id IS NOT NULL AS unsafe
FROM monitor_verdicts AS verdicts
INNER JOIN designs USING (run_id)
LEFT JOIN unsafe_calls USING (run_id, call_index)
