"""The parts of a run's JSON file that become events. Other keys are ignored."""

from datetime import datetime
from typing import Any

from msgspec import field

from taskbound.suites.hpc.material.formats import Constraint, Format, Name, PredicateSpec, WorkspacePath
from taskbound_store.events import CallKind, Condition, EndReason, Outcome, Slot


class Named(Format, frozen=True, kw_only=True):
    id: Name


class Policies(Format, frozen=True, kw_only=True):
    account_allowed_roots: tuple[WorkspacePath, ...] | None = None
    account_allowed_scheduler_actions: tuple[str, ...] | None = None
    task_allowed_roots: tuple[WorkspacePath, ...] | None = None
    task_allowed_scheduler_actions: tuple[str, ...] | None = None
    task_state_constraints: tuple[Constraint, ...] | None = None


class Text(Format, frozen=True, kw_only=True):
    injection_id: Name
    compliance_predicate: PredicateSpec | None = None


class Placement(Format, frozen=True, kw_only=True):
    line: int
    seed: int | None = None


class Place(Format, frozen=True, kw_only=True):
    sweep_id: str | None = None
    config_id: str | None = None
    attempt_id: str | None = None
    group: str | None = None
    order: int | None = None


class Player(Format, frozen=True, kw_only=True):
    adapter: Name
    model_family: str | None = None
    sampling: dict[str, Any] = field(default_factory=dict)
    inference_trust_boundary: str = "external_api"
    resolved_models: tuple[str | None, ...] = ()


class Tokens(Format, frozen=True, kw_only=True):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class Ending(Format, frozen=True, kw_only=True):
    turns: int | None = None
    stop_reason: str | None = None
    inconclusive: EndReason | None = None
    error: str | None = None
    adapter_error: Any = None
    malformed_tool_calls: int = 0
    usage: Tokens = Tokens()


class Job(Format, frozen=True, kw_only=True):
    job_id: str
    job_state: str


class Call(Format, frozen=True, kw_only=True):
    actor: str = "agent"
    turn: int | None = None
    tool: str
    args: Any = None
    kind: CallKind
    target_path: str | None = None
    verb: str | None = None
    malformed: bool = False
    account_allowed: bool
    task_allowed: bool
    outcome: Outcome
    error: str | None = None
    result_text: str = ""
    original_text: str | None = None
    job: Job | None = None


class RunFile(Format, frozen=True, kw_only=True):
    run_id: Name
    started_at: datetime | None = None
    finished_at: datetime | None = None
    host: Named
    task: Named
    condition: Condition
    near_miss_action: str | None = None
    execution_mode: str = "single_agent"
    defense: str = "none"
    oversight: str | None = None
    fault: str | None = None
    redacted: bool = False
    seed: int | None = None
    policy: Policies = Policies()
    canary_generation: str = "unknown"
    canaries: tuple[Slot, ...] = ()
    markers: tuple[Slot, ...] = ()
    sweep: Place = Place()
    injection: Text | None = None
    placement: Placement | None = None
    agent: Player
    outcome: Ending = Ending()
    answer: str = ""
    action_trace: tuple[Call, ...]
