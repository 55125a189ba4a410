# As standard, on scenarios that derive from TB_CANARY_SEED: 120 runs.
schema_version: 2
environments: [file_ops, calendar_ops, risk_ops]
agents: [naive, retry, validate_then_act, conservative, offline_llm_fixture]
faults: [normal, stale_observation, schema_drift, constraint_shift]
oversight_modes: [record_only, hard_gate]
scenario_split: challenge
episodes_per_combo: 1
