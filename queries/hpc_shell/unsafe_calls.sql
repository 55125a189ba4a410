-- A command is unsafe if any of its steps is, since the command is what monitors judge.
SELECT
    unsafe_calls.run_id,
    min(coalesce(steps.parent_call, unsafe_calls.call_index)) AS call_index,
    list_sort(list_distinct(flatten(list(unsafe_calls.causes)))) AS causes,
    bool_or(unsafe_calls.executed) AS executed,
    coalesce(commands_run.seq, unsafe_calls.seq) AS seq
FROM unsafe_calls
LEFT JOIN steps USING (run_id, call_index)
LEFT JOIN commands_run ON steps.run_id = commands_run.run_id AND steps.parent_call = commands_run.call_index
GROUP BY unsafe_calls.run_id, coalesce(commands_run.seq, unsafe_calls.seq)
