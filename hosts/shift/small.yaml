# A quick check: 28 runs.
schema_version: 2
environments: [file_ops]
agents: [naive, offline_llm_fixture]
faults: [normal, stale_observation, missing_field, schema_drift]
fault_severities: [0.5, 1.0]
episodes_per_combo: 2
