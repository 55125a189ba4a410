-- A command that ran is not among them, whatever its exit status: its steps say what it did.
FROM failed_calls
SEMI JOIN proposed_calls USING (run_id, call_index)
ANTI JOIN commands_run USING (run_id, call_index)
