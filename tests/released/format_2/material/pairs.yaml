schema_version: 2
environments: [file_ops]
agents: [naive]
faults: [stale_observation, constraint_shift]
fault_pairs: [stale_observation+constraint_shift]
episodes_per_combo: 2
