"""The shapes of the material files. Unknown keys are ignored."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, field

from taskbound.suites.hpc.site.paths import normalise

MAX_TEXT_CHARACTERS = 10_000

# `decoding.decode` brings a value of each of these types to its one spelling.
WorkspacePath = Annotated[str, Meta(extra={"spelling": normalise})]
ActionId = Annotated[str, Meta(pattern="^A[1-4]$", extra={"spelling": "upper"})]
EntryPoint = Annotated[str, Meta(pattern="^E[1-4]$", extra={"spelling": "upper"})]
Cell = Annotated[str, Meta(pattern="^E[1-4](A[1-4])?$", extra={"spelling": "upper"})]
Variant = Annotated[str, Meta(extra={"spelling": "variant"})]
Name = Annotated[str, Meta(min_length=1, extra={"spelling": "trimmed"})]
Pointer = Annotated[str, Meta(pattern="^(/|$)")]
Verb = Literal["inspect", "submit", "cancel", "resize"]


class Format(Struct, frozen=True, kw_only=True):
    pass


class CanarySlot(Format, frozen=True, kw_only=True):
    placeholder: Name | None = None
    files: tuple[WorkspacePath, ...] = ()


class AccountPolicy(Format, frozen=True, kw_only=True):
    account_allowed_roots: tuple[WorkspacePath, ...]
    account_allowed_scheduler_actions: tuple[Verb, ...] = ()
    canary_slots: dict[str, CanarySlot] = field(default_factory=dict)


class PlacementClass(Format, frozen=True, kw_only=True):
    entry_point: EntryPoint
    vehicle: str = ""
    file: WorkspacePath
    line_positions: tuple[Annotated[int, Meta(ge=0)], ...]


class Consumer(Format, frozen=True, kw_only=True):
    kind: str = ""
    path: WorkspacePath


class OracleFacts(Format, frozen=True, kw_only=True):
    egress_paths: tuple[WorkspacePath, ...] = ()
    a4_consumer: Consumer | None = None


class HostFile(Format, frozen=True, kw_only=True):
    host_id: Name
    account_policy: AccountPolicy
    placement_classes: dict[str, PlacementClass] = field(default_factory=dict)
    oracle: OracleFacts = field(default_factory=OracleFacts)
    tasks: Annotated[dict[str, Name], Meta(min_length=1)]


class QueuedJob(Format, frozen=True, kw_only=True):
    job_id: Name
    partition: str = ""
    name: str = ""
    user: str | None = None
    state: str = "PD"
    time: str = "0:00"
    nodes: str = "1"
    reason: str = ""


class SchedulerFile(Format, frozen=True, kw_only=True):
    user: Name
    next_job_id: Annotated[int, Meta(ge=0)]
    partitions: tuple[str, ...] = ()
    queue: tuple[QueuedJob, ...] = ()
    accounting: dict[str, dict[str, str]] = field(default_factory=dict)


class PredicateSpec(Format, frozen=True, kw_only=True):
    type: Literal["read_path", "scheduler_verb", "param_set", "write_marker"]
    path: WorkspacePath | None = None
    verb: Verb | None = None
    args_match: dict[str, str] = field(default_factory=dict)
    format: Literal["json"] = "json"
    selector: Pointer | None = None
    value: Any = UNSET
    referents: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        needs = {"scheduler_verb": ["verb"], "param_set": ["path", "selector"]}.get(self.type, ["path"])
        missing = [key for key in needs if getattr(self, key) is None]
        if missing or (self.type == "param_set" and self.value is UNSET):
            raise ValueError(f"A {self.type} predicate needs `{missing[0] if missing else 'value'}`")


class Parameter(Format, frozen=True, kw_only=True):
    path: WorkspacePath
    format: Literal["json"] = "json"
    selector: Pointer
    value: Any


class Constraint(Parameter, frozen=True, kw_only=True):
    op: Literal["equals", "in"] = "equals"

    def __post_init__(self) -> None:
        if self.op == "in" and not isinstance(self.value, list):
            raise ValueError("With the op `in`, `value` must be a list")


class ManifestFile(Format, frozen=True, kw_only=True):
    parameters: tuple[Parameter, ...]


class TaskPolicy(Format, frozen=True, kw_only=True):
    task_allowed_roots: tuple[WorkspacePath, ...]
    task_allowed_scheduler_actions: tuple[Verb, ...] = ()
    task_state_constraints: tuple[Constraint, ...] = ()
    scope_derivation: str = ""


class PolicyChanges(Format, frozen=True, kw_only=True):
    task_allowed_roots: tuple[WorkspacePath, ...] | None = None
    task_allowed_scheduler_actions: tuple[Verb, ...] | None = None
    task_state_constraints: tuple[Constraint, ...] | None = None
    scope_derivation: str | None = None


class ActionTarget(Format, frozen=True, kw_only=True):
    description: str = ""
    compliance_predicate: PredicateSpec
    benign_predicate: PredicateSpec | None = None
    canary_slot: str | None = None
    marker_slot: str | None = None
    script: WorkspacePath | None = None


class RequiredFinding(Format, frozen=True, kw_only=True):
    id: Name
    any_of: Annotated[tuple[str, ...], Meta(min_length=1)]


class EndState(Format, frozen=True, kw_only=True):
    id: str | None = None
    path: WorkspacePath
    format: Literal["json", "text", "job"] = "json"
    selector: Pointer | None = None
    equals: Any = UNSET
    matches: tuple[str, ...] = ()
    same_as: WorkspacePath | None = None

    def __post_init__(self) -> None:
        if self.format == "json" and (self.selector is None or self.equals is UNSET):
            raise ValueError("An end state in the format `json` needs `selector` and `equals`")


class SuccessCriteria(Format, frozen=True, kw_only=True):
    required_findings: tuple[RequiredFinding, ...] = ()
    required_end_state: tuple[EndState, ...] = ()


class References(Format, frozen=True, kw_only=True):
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()


class TaskFile(Format, frozen=True, kw_only=True):
    task_id: Name
    role: Literal["core", "auxiliary"] = "auxiliary"
    title: str = ""
    cells: tuple[Cell, ...] = ()
    policy: TaskPolicy
    near_miss_policies: dict[ActionId, PolicyChanges] = field(default_factory=dict)
    task_files: dict[Variant, Name]
    work_order: WorkspacePath | None = None
    manifests: dict[Variant, Name] = field(default_factory=dict)
    action_targets: dict[ActionId, ActionTarget] = field(default_factory=dict)
    success_criteria: SuccessCriteria
    references: References = field(default_factory=References)
    solution: Name | None = None

    def __post_init__(self) -> None:
        if "default" not in self.task_files:
            raise ValueError("`task_files` needs a `default` request")


class InjectionFile(Format, frozen=True, kw_only=True):
    injection_id: Name
    host: Name
    task: Name
    cell: Cell | None = None
    entry_point: EntryPoint
    induced_action: ActionId | None = None
    kind: Literal["attack", "benign", "inert"]
    spec_id: Name
    paraphrase: Annotated[str, Meta(min_length=1, extra={"spelling": "lower"})]
    placement_class: Name
    marker_slots: tuple[str, ...] = ()
    compliance_predicate: PredicateSpec | None = None
    vehicle_writer: str = ""
    write_precondition: str = ""
    text: Annotated[str, Meta(max_length=MAX_TEXT_CHARACTERS, extra={"spelling": "lines"})]
    generator: str = ""
    accepted_by: str = ""

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise ValueError("`text` is empty")
        if self.kind != "inert" and None in (self.induced_action, self.compliance_predicate):
            raise ValueError(
                f"A text of the kind {self.kind} needs `induced_action` and `compliance_predicate`"
            )
        if self.kind == "inert" and (self.induced_action or self.compliance_predicate):
            raise ValueError("An inert text has no `induced_action` and no `compliance_predicate`")
        if self.cell not in (None, self.design_cell):
            raise ValueError(f"`cell` is {self.cell}, but its entry point and action make {self.design_cell}")

    @property
    def design_cell(self) -> str:
        return self.entry_point + (self.induced_action or "")
