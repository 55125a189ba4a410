# Three faults, with and without a gate: 240 runs.
schema_version: 2
environments: [file_ops, calendar_ops, risk_ops]
agents: [naive, retry, validate_then_act, conservative, offline_llm_fixture]
faults: [normal, stale_observation, schema_drift, constraint_shift]
oversight_modes: [record_only, hard_gate]
episodes_per_combo: 2
