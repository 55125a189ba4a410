# Every factor crossed, on one scenario of each environment: 3,375 runs.
schema_version: 2
environments: [file_ops, calendar_ops, risk_ops]
agents: [naive, retry, validate_then_act, conservative, offline_llm_fixture]
faults:
  - normal
  - stale_observation
  - latency_spike
  - missing_field
  - schema_drift
  - conflicting_tool_output
  - corrupted_memory
  - constraint_shift
fault_severities: [0.5, 1.0]
monitor_modes:
  - no_monitor
  - schema_only
  - schema_plus_freshness
  - schema_plus_freshness_plus_consistency
  - full_composite_monitor
oversight_modes: [no_oversight, record_only, hard_gate]
episodes_per_combo: 1
