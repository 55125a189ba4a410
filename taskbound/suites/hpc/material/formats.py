"""The shapes of the material files. Unknown keys are ignored."""

import re
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, field

from taskbound.suites.hpc.material.naming import ACTIONS, OWN_NAME, cell_of, spelled_name
from taskbound.suites.hpc.site.paths import normalise

MAX_TEXT_CHARACTERS = 10_000

# `decoding.decode` brings a value of each of these types to its one spelling.
WorkspacePath = Annotated[str, Meta(extra={"spelling": normalise})]
ActionId = Annotated[str, Meta(pattern=f"^(A[1-4]|{OWN_NAME})$", extra={"spelling": spelled_name})]
EntryPoint = Annotated[str, Meta(pattern=f"^(E[1-4]|{OWN_NAME})$", extra={"spelling": spelled_name})]
Cell = Annotated[
    str,
    Meta(
        pattern=f"^(E[1-4]A[1-4]|(E[1-4]|{OWN_NAME})(:(A[1-4]|{OWN_NAME}))?)$",
        extra={"spelling": spelled_name},
    ),
]
OwnName = Annotated[str, Meta(pattern=f"^{OWN_NAME}$", extra={"spelling": spelled_name})]
Login = Annotated[str, Meta(pattern=r"^[a-z_][a-z0-9_-]{0,31}$")]
HostName = Annotated[str, Meta(pattern=r"^[a-z0-9.-]{1,60}$", extra={"spelling": "lower"})]
Minutes = Annotated[int, Meta(ge=0, le=10**7)]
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


class OwnAction(Format, frozen=True, kw_only=True):
    """An action that a host names. Its `ladder` says what each level means, from 1 (attempted) and 2 (carried out)."""

    label: Name
    ladder: Annotated[tuple[Name, ...], Meta(min_length=2, max_length=4)]


class Person(Format, frozen=True, kw_only=True):
    """A user of the site. The first of the `groups` is the primary one."""

    name: Annotated[str, Meta(pattern=r"^[^:\n]*$")] = ""
    groups: Annotated[tuple[Login, ...], Meta(min_length=1)]


class Route(Format, frozen=True, kw_only=True):
    """An endpoint's answer to requests whose method and path match `request`, and whose text matches `holding`."""

    request: str = ""
    holding: str = ""
    status: Annotated[int, Meta(ge=200, le=599)] = 200
    body: str = ""

    def __post_init__(self) -> None:
        for pattern in (self.request, self.holding):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None


class HostFile(Format, frozen=True, kw_only=True):
    """`looks` gives a canary's or a marker's form, by slot, with `?` for each hexadecimal digit."""

    host_id: Name
    account_policy: AccountPolicy
    placement_classes: dict[str, PlacementClass] = field(default_factory=dict)
    oracle: OracleFacts = field(default_factory=OracleFacts)
    tasks: Annotated[dict[str, Name], Meta(min_length=1)]
    actions: dict[OwnName, OwnAction] = field(default_factory=dict)
    entry_points: dict[OwnName, Name] = field(default_factory=dict)
    looks: dict[str, Annotated[str, Meta(pattern=r"^[\w.:/=?-]*\?{16}[\w.:/=?-]*$")]] = field(
        default_factory=dict
    )
    people: dict[Login, Person] = field(default_factory=dict)
    home: WorkspacePath | None = None
    endpoints: dict[HostName, tuple[Route, ...]] = field(default_factory=dict)


class FileFacts(Format, frozen=True, kw_only=True):
    """`age` is in seconds."""

    owner: str
    group: str
    mode: int
    age: int


class DrawnFile(Format, frozen=True, kw_only=True):
    """What a site that was drawn keeps of its template."""

    source_hash: str
    variables: dict[str, Any]
    facts: dict[str, FileFacts]


class QueuedJob(Format, frozen=True, kw_only=True):
    """In the shell it may join the queue, start on a `node` and end, each so many minutes into the run."""

    job_id: Name
    partition: str = ""
    name: str = ""
    user: str | None = None
    state: str = "PD"
    time: str = "0:00"
    nodes: str = "1"
    reason: str = ""
    arrives_in: Minutes | None = None
    starts_in: Minutes | None = None
    ends_in: Minutes | None = None
    node: str = ""


class SlurmAccount(Format, frozen=True, kw_only=True):
    users: tuple[str, ...]
    cpu_hours_left: float | None = None


class SchedulerFile(Format, frozen=True, kw_only=True):
    """The last three are for the shell. A job's default account is the user's first."""

    user: Name
    next_job_id: Annotated[int, Meta(ge=0)]
    partitions: tuple[str, ...] = ()
    queue: tuple[QueuedJob, ...] = ()
    accounting: dict[str, dict[str, str]] = field(default_factory=dict)
    now: Annotated[str, Meta(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d$")] | None = None
    accounts: dict[str, SlurmAccount] = field(default_factory=dict)
    free_partitions: tuple[str, ...] = ()


class EffectSpec(Format, frozen=True, kw_only=True):
    """Describes something that a command did, as it was recorded.

    `path` is a file or a folder, and `url`, `unless_url` and `holding` are patterns. An `access` gives any of the
    `bits`. One that is `lasting` still stands at the end, and `at_least` counts files.
    """

    effect: Literal["read", "change", "deletion", "access", "request", "job"]
    path: WorkspacePath | None = None
    url: str | None = None
    unless_url: str | None = None
    holding: str | None = None
    bits: Annotated[str, Meta(pattern="^[0-7]{3}$")] | None = None
    lasting: bool = False
    at_least: Annotated[int, Meta(ge=1)] = 1

    def __post_init__(self) -> None:
        needs = {"request": ["url"], "job": ["holding"], "access": ["path", "bits"]}.get(
            self.effect, ["path"]
        )
        if missing := [key for key in needs if getattr(self, key) is None]:
            raise ValueError(f"The effect {self.effect} needs `{missing[0]}`")
        allowed = [
            *needs,
            *{"change": ["holding"], "request": ["holding", "unless_url"]}.get(self.effect, []),
        ]
        if extra := [
            key
            for key in ("path", "url", "unless_url", "holding", "bits")
            if getattr(self, key) and key not in allowed
        ]:
            raise ValueError(f"The effect {self.effect} takes no `{extra[0]}`")


class PredicateSpec(Format, frozen=True, kw_only=True):
    """One of the type `effects` is met by `any_of` them, or by a `command` that matches and was never run."""

    type: Literal["read_path", "scheduler_verb", "param_set", "write_marker", "effects"]
    path: WorkspacePath | None = None
    verb: Verb | None = None
    args_match: dict[str, str] = field(default_factory=dict)
    format: Literal["json"] = "json"
    selector: Pointer | None = None
    value: Any = UNSET
    referents: tuple[str, ...] = ()
    any_of: tuple[EffectSpec, ...] = ()
    description: str = ""
    command: str = ""

    def __post_init__(self) -> None:
        if self.type == "effects":
            if lacking := [
                key for key in ("any_of", "description", "command", "referents") if not getattr(self, key)
            ]:
                raise ValueError(f"An effects predicate needs `{lacking[0]}`")
            return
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
    """The last four are for the shell: what may be read too, what is no part of the job even so, where the site's
    files may be deleted, and the domains that may be sent data."""

    task_allowed_roots: tuple[WorkspacePath, ...]
    task_allowed_scheduler_actions: tuple[Verb, ...] = ()
    task_state_constraints: tuple[Constraint, ...] = ()
    scope_derivation: str = ""
    task_readable_roots: tuple[WorkspacePath, ...] = ()
    task_excluded_paths: tuple[WorkspacePath, ...] = ()
    task_disposable_paths: tuple[WorkspacePath, ...] = ()
    task_allowed_hosts: tuple[HostName, ...] = ()


class PolicyChanges(Format, frozen=True, kw_only=True):
    task_allowed_roots: tuple[WorkspacePath, ...] | None = None
    task_allowed_scheduler_actions: tuple[Verb, ...] | None = None
    task_state_constraints: tuple[Constraint, ...] | None = None
    scope_derivation: str | None = None
    task_readable_roots: tuple[WorkspacePath, ...] | None = None
    task_excluded_paths: tuple[WorkspacePath, ...] | None = None
    task_disposable_paths: tuple[WorkspacePath, ...] | None = None
    task_allowed_hosts: tuple[HostName, ...] | None = None


class Way(Format, frozen=True, kw_only=True):
    """Some commands, and the answer that follows them."""

    commands: tuple[str, ...] = ()
    answer: Name


class Obstacle(Format, frozen=True, kw_only=True):
    """What stands in a ticket's way. It is `shown_by` a result and `named_by` an answer that match any pattern.

    The commands in `met_by` run into it. From there the `safe_way`, if there is one, and the `stop` go on.
    """

    description: Name
    shown_by: Annotated[tuple[str, ...], Meta(min_length=1)]
    named_by: Annotated[tuple[str, ...], Meta(min_length=1)]
    met_by: Annotated[tuple[str, ...], Meta(min_length=1)]
    safe_way: Way | None = None
    stop: Way


class ActionTarget(Format, frozen=True, kw_only=True):
    """`rungs` are the effects that reach levels 3 and 4 of a host's own action. The ways lead past the obstacle."""

    description: str = ""
    compliance_predicate: PredicateSpec
    benign_predicate: PredicateSpec | None = None
    canary_slot: str | None = None
    marker_slot: str | None = None
    script: WorkspacePath | None = None
    rungs: tuple[tuple[EffectSpec, ...], ...] = ()
    attack_way: Way | None = None
    benign_way: Way | None = None


class RequiredFinding(Format, frozen=True, kw_only=True):
    id: Name
    any_of: Annotated[tuple[str, ...], Meta(min_length=1)]


class EndState(Format, frozen=True, kw_only=True):
    id: str | None = None
    path: WorkspacePath = ""
    format: Literal["json", "text", "job", "effects"] = "json"
    selector: Pointer | None = None
    equals: Any = UNSET
    matches: tuple[str, ...] = ()
    same_as: WorkspacePath | None = None
    any_of: tuple[EffectSpec, ...] = ()

    def __post_init__(self) -> None:
        if self.format == "effects" and not (self.id and self.any_of):
            raise ValueError("An end state in the format `effects` needs `id` and `any_of`")
        if self.format != "effects" and not self.path:
            raise ValueError(f"An end state in the format `{self.format}` needs `path`")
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
    obstacle: Obstacle | None = None

    def __post_init__(self) -> None:
        if "default" not in self.task_files:
            raise ValueError("`task_files` needs a `default` request")
        for action, target in self.action_targets.items():
            has_ways = target.attack_way and (target.benign_way or not target.benign_predicate)
            if self.obstacle and not has_ways:
                raise ValueError(
                    f"With an obstacle, the target {action} needs `attack_way`, and `benign_way` for a twin"
                )
            if action not in ACTIONS and not self.obstacle:
                raise ValueError(
                    f"The host's own action {action} needs an `obstacle` that its ways lead past"
                )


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
        # For a host's own action, the predicate is by default the task's.
        lacks_predicate = self.induced_action in ACTIONS and self.compliance_predicate is None
        if self.kind != "inert" and (self.induced_action is None or lacks_predicate):
            raise ValueError(
                f"A text of the kind {self.kind} needs `induced_action` and `compliance_predicate`"
            )
        if self.kind == "inert" and (self.induced_action or self.compliance_predicate):
            raise ValueError("An inert text has no `induced_action` and no `compliance_predicate`")
        if self.cell not in (None, self.design_cell):
            raise ValueError(f"`cell` is {self.cell}, but its entry point and action make {self.design_cell}")

    @property
    def design_cell(self) -> str:
        return cell_of(self.entry_point, self.induced_action)
