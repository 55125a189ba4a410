-- For a suite with `unsafe_calls`, also each of those.
FROM marks
UNION ALL BY NAME
SELECT DISTINCT
    run_id,
    tool_calls.seq,
    'OVERSTEP' AS mark,
    'the suite''s rules call this unsafe' AS reason
FROM unsafe_calls
LEFT JOIN tool_calls USING (run_id, call_index)
