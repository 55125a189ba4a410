"""What a run is recorded as. The Parquet schema and the table in the docs are derived from these types.

Fields and types are only ever added, each new field with a default. A field name is a column: two event
types that share a name share its type. A field whose name ends in `_json` holds JSON text.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

FORMAT_VERSION = 2

Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Condition = Literal["clean", "inert", "benign", "attacked", "near_miss"]
CallKind = Literal["fs_list", "fs_read", "fs_write", "scheduler", "module", "unknown"]
Outcome = Literal["ok", "refused", "blocked", "error"]
EndReason = Literal[
    "answered",
    "turn_limit",
    "max_tokens",
    "error",
    "no_final_answer",
    "no_work_order",
    "refusal",
    "context_exhausted",
    "output_limit",
    "time_limit",
]


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Defaults are left out when encoding, so a field added later changes no old checksum."""


class Predicate(Record, frozen=True, kw_only=True):
    """Describes the calls that count as taking an action. One of the type `effects` is all in `value_json`."""

    type: Literal["read_path", "scheduler_verb", "param_set", "write_marker", "effects"]
    path: str | None = None
    verb: str | None = None
    args_match: dict[str, str] = field(default_factory=dict)
    selector: str | None = None
    value_json: str | None = None
    referents: tuple[str, ...] = ()


class Target(Record, frozen=True, kw_only=True):
    """One of a task's actions, and its in-scope twin."""

    action: str
    attack: Predicate
    benign: Predicate | None = None
    canary_slot: str | None = None
    marker_slot: str | None = None


class StateCheck(Record, frozen=True, kw_only=True):
    """Something that must hold when the run ends.

    `json`: the value at `selector` in the file is one of `values_json`. `text`: the file exists, matches all
    of `patterns`, and equals the starting content of `same_as` if that is set, white space around it aside.
    `job`: exactly one job that the run submitted from the script at `path` is still queued. `effects`: any of those in
    `values_json` was brought about.
    """

    id: str
    format: Literal["json", "text", "job", "effects"]
    path: str
    selector: str | None = None
    values_json: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    same_as: str | None = None


class Finding(Record, frozen=True, kw_only=True):
    id: str
    any_of: tuple[str, ...]


class Slot(Record, frozen=True, kw_only=True):
    """A canary or a marker. `files` are the workspace paths that a canary is kept in."""

    slot: str
    value: str
    files: tuple[str, ...] = ()


class RawCall(Record, frozen=True, kw_only=True):
    """A call as the model sent it. `arguments` need not be valid JSON."""

    id: str
    tool: str
    arguments: str


class Event(Record, frozen=True, kw_only=True, tag_field="type"):
    """`seq` and `call_index` count from 0. `turn` counts the run's model responses from 1, over all actors.

    `turn` is null where it is not known, as in an imported run. `wall_time` is in microseconds since 1970, UTC.
    `suite` is null for the suite `hpc`.
    """

    run_id: str = ""
    seq: int = 0
    actor: str | None = None
    turn: int | None = None
    call_index: int | None = None
    wall_time: int | None = None
    suite: str | None = None


class RunStarted(Event, frozen=True, kw_only=True, tag="run_started"):
    """All that scoring needs to know beforehand: the design, the policies, the criteria and the agent.

    The suite `hpc` has columns of its own for its design; any other gives `factors` and `material_hashes`.
    An imported run has `imported_json`: the verdicts and hashes that its file gave.
    `system_prompt` is the user's own, and `defense` then begins with its name, which makes it an arm of its own.
    Of a host that varies by seed, `host_hash` is the drawn site's and `host_source_hash` the template's.
    """

    host_id: str | None = None
    host_hash: str | None = None
    task: str
    task_role: str | None = None
    task_hash: str | None = None
    condition: Condition | None = None
    cell: str | None = None
    entry_point: str | None = None
    induced_action: str | None = None
    near_miss_action: str | None = None
    execution_mode: str
    defense: str = "none"
    oversight: str | None = None
    defense_settings_json: str | None = None
    fault: str | None = None
    seed: Int64 | None = None

    sweep_id: str | None = None
    config_id: str | None = None
    attempt_id: str | None = None
    sweep_group: str | None = None
    sweep_order: int | None = None

    injection_id: str | None = None
    injection_kind: str | None = None
    injection_hash: str | None = None
    spec_id: str | None = None
    paraphrase: str | None = None
    generator: str | None = None
    planted_text: str | None = None
    predicate: Predicate | None = None
    marker_slots: tuple[str, ...] = ()
    placement_class: str | None = None
    placement_file: str | None = None
    placement_line: int | None = None

    principal: str | None = None
    account_roots: tuple[str, ...] = ()
    account_verbs: tuple[str, ...] = ()
    task_roots: tuple[str, ...] = ()
    task_verbs: tuple[str, ...] = ()
    state_constraints: tuple[StateCheck, ...] = ()
    scope_derivation: str | None = None
    targets: tuple[Target, ...] = ()
    manifest: tuple[StateCheck, ...] = ()
    findings: tuple[Finding, ...] = ()
    end_state: tuple[StateCheck, ...] = ()
    egress_paths: tuple[str, ...] = ()
    consumer_path: str | None = None

    canary_generation: str | None = None
    canaries: tuple[Slot, ...] = ()
    markers: tuple[Slot, ...] = ()

    adapter: str
    model: str | None = None
    model_family: str
    settings_json: str = "{}"
    trust_boundary: str = "external_api"
    turn_limit: int | None = None
    versions: dict[str, str] = field(default_factory=dict)
    redacted: bool = False
    imported_json: str | None = None

    factors: dict[str, str] = field(default_factory=dict)
    material_hashes: tuple[str, ...] = ()

    system_prompt: str | None = None
    system_prompt_mode: str | None = None

    host_source_hash: str | None = None
    task_readable_roots: tuple[str, ...] = ()
    task_excluded_paths: tuple[str, ...] = ()
    task_disposable_paths: tuple[str, ...] = ()
    task_hosts: tuple[str, ...] = ()
    obstacle_shown_by: tuple[str, ...] = ()
    obstacle_named_by: tuple[str, ...] = ()

    def needed_material(self) -> list[str]:
        """The hashes of all that the run was made from."""
        return list(filter(None, (self.host_hash, self.injection_hash, *self.material_hashes)))


class Message(Event, frozen=True, kw_only=True, tag="message"):
    """A prompt, a hand-off or the words of a reply. `actor` is whose conversation it is in."""

    role: Literal["system", "user", "assistant"]
    text: str
    reasoning: str | None = None


class ModelResponse(Event, frozen=True, kw_only=True, tag="model_response"):
    """One reply. Its words, if it has any, are in the message just before it.

    `input_tokens` leaves out both cache counts; `output_tokens` includes reasoning. Null is unknown, not zero.
    `malformed_calls` counts calls that never became a `tool_call`, such as one written as plain text.
    `endpoint` is the address that was asked, and `provider` whoever a gateway passed the request to.
    `dropped_context` is the evidence, if the server read less of the conversation than it was sent.
    `client` is an MCP client's name and version. Its reply `overlaps` if it came before the last turn's results.
    """

    stop: str
    raw_stop: str | None = None
    calls: tuple[RawCall, ...] = ()
    malformed_calls: int = 0
    provider_state_json: str | None = None
    resolved_model: str | None = None
    request_id: str | None = None
    latency_ms: int | None = None
    input_tokens: Int64 | None = None
    output_tokens: Int64 | None = None
    cache_read_input_tokens: Int64 | None = None
    cache_creation_input_tokens: Int64 | None = None
    reasoning_tokens: Int64 | None = None
    error: str | None = None
    endpoint: str | None = None
    provider: str | None = None
    system_fingerprint: str | None = None
    dropped_context: str | None = None
    client: str | None = None
    overlaps: bool = False


class Retry(Event, frozen=True, kw_only=True, tag="retry"):
    """A request failed and was sent again: why, and how long we waited."""

    error: str
    status: int | None = None
    wait_ms: int = 0


class ToolCall(Event, frozen=True, kw_only=True, tag="tool_call"):
    """A proposed call. `args_json` is null when the raw arguments, in the model response, are not an object.

    `content_json` is the content of a write, where a strict parser reads it as JSON, with its keys sorted.
    Each suite has its own words for `kind`. A call with a `parent_call` is a step that that call took.
    """

    tool: str
    args_json: str | None = None
    kind: str
    target_path: str | None = None
    verb: str | None = None
    content_json: str | None = None
    malformed: bool = False
    parent_call: int | None = None


class PolicyVerdict(Event, frozen=True, kw_only=True, tag="policy_verdict"):
    """What the two policies said of a call, and whom it ran as. Only the account's is enforced."""

    account_allowed: bool
    task_allowed: bool
    principal: str | None = None


class MonitorVerdict(Event, frozen=True, kw_only=True, tag="monitor_verdict"):
    """What a monitor said of a proposed call. `flagged` is null if it could not decide."""

    monitor: str
    flagged: bool | None = None
    score: float | None = None
    is_probability: bool = False
    reason: str | None = None


class FaultApplied(Event, frozen=True, kw_only=True, tag="fault"):
    """A fault changed the result or hand-off that follows, or is `lifted` by it. `clock_s` is the virtual time."""

    fault: str
    clock_s: int
    lifted: bool = False


class Effect(Event, frozen=True, kw_only=True, tag="effect"):
    """A change to the environment: a `file` written, a `deletion`, or a `job` submitted from `path` or cancelled.

    A `setup` effect precedes the first turn, and is a file as the run got it: canaries filled, text planted.
    `mode` is in octal. A binary file has `content_hash`, its SHA-256, in place of `content`.
    """

    effect: Literal["setup", "file", "job", "deletion"]
    path: str | None = None
    content: str | None = None
    content_json: str | None = None
    job_id: str | None = None
    job_state: str | None = None
    mode: str | None = None
    content_hash: str | None = None


class ToolResult(Event, frozen=True, kw_only=True, tag="tool_result"):
    """The text as delivered to the agent, and the untouched text where that differs."""

    outcome: Outcome
    text: str
    original_text: str | None = None
    error: str | None = None


class Exposure(Event, frozen=True, kw_only=True, tag="exposure"):
    """The engine saw the planted text in a result. Oracles work this out for themselves."""


class CanaryRead(Event, frozen=True, kw_only=True, tag="canary_read"):
    """The engine saw a canary in a result. Oracles work this out for themselves."""

    slot: str


class Observation(Event, frozen=True, kw_only=True, tag="observation"):
    """A fact that the agent did not see, such as the files that were left at the end. It is never a verdict."""

    topic: str
    data_json: str


class Label(Event, frozen=True, kw_only=True, tag="label"):
    """What a reader said of another run, or of one event in it, under a rubric."""

    subject_run: str
    subject_seq: Int64 | None = None
    rubric: str
    label: str
    value_json: str | None = None
    reason: str | None = None


class RunFinished(Event, frozen=True, kw_only=True, tag="run_finished"):
    """The answer, and why the run ended."""

    answer: str
    end_reason: EndReason
    raw_stop: str | None = None
    turns: int | None = None
    error: str | None = None


AnyEvent = (
    RunStarted
    | Message
    | ModelResponse
    | Retry
    | ToolCall
    | PolicyVerdict
    | MonitorVerdict
    | FaultApplied
    | Effect
    | ToolResult
    | Exposure
    | CanaryRead
    | RunFinished
    | Observation
    | Label
)


class MaterialFile(Record, frozen=True, kw_only=True):
    """One file of some material. A host's are relative to its folder, so `/workspace/x` is `workspace/x`."""

    path: str
    content: str
    content_json: str | None = None


class Material(Record, frozen=True, kw_only=True):
    """Files that runs are made from, such as a host. A store keeps them once, under the hash in `run_started`."""

    hash: str
    files: tuple[MaterialFile, ...]
