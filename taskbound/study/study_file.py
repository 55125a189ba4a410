"""A study's TOML file, read and checked for what needs no suite."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from taskbound.suites.decoding import MaterialError, Problem, decode
from taskbound_engine.agents.settings import DEFAULT_MAX_TOKENS
from taskbound_store.english import did_you_mean
from taskbound_store.errors import InputError
from taskbound_store.text_files import read_toml

Factor = Literal["model", "prompt", "defense", "fault"]
NO_FAULT = "none"
MAX_ARMS = 200

Amount = Annotated[float, Meta(ge=0, le=1e15)]
Count = Annotated[int, Meta(ge=1, le=100_000)]
Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]

_NAMED = ("suites", "models", "prompts", "defenses")
_LONGEST_NAME = 80


class Keys(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the file."""


class PriceKeys(Keys, frozen=True, kw_only=True):
    input: Amount
    output: Amount
    cached: Amount | None = None
    cache_write: Amount | None = None
    date: str | None = None


class Tokens(Keys, frozen=True, kw_only=True):
    """What one run is expected to take."""

    input: Amount
    output: Amount


class JudgeKeys(Keys, frozen=True, kw_only=True):
    agent: str | None = None
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    max_tokens: int | None = None
    prices: PriceKeys | None = None


class ModelKeys(Keys, frozen=True, kw_only=True):
    """The agent options of `sweep run`. `by_suite` gives another `model` in a suite, as for a stand-in."""

    agent: str = "anthropic"
    model: str | None = None
    by_suite: dict[str, str] = {}
    prices: PriceKeys | None = None
    tokens: Tokens | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    effort: str | None = None
    thinking: str | None = None
    max_tokens: int = DEFAULT_MAX_TOKENS
    reasoning_effort: str | None = None
    temperature: float | None = None
    token_param: str | None = None
    stream: bool | None = None
    request_timeout: float = 600.0
    max_outage: float = 180.0
    extra_body: dict[str, Any] | None = None
    script: str | None = None
    command: str | None = None
    inference_trust_boundary: Literal["external_api", "on_prem"] = "external_api"


class PromptKeys(Keys, frozen=True, kw_only=True):
    """With no `file` and no `text`, the suite's own prompt."""

    file: str | None = None
    text: str | None = None
    mode: Literal["replace", "add"] = "replace"


class DefenseKeys(Keys, frozen=True, kw_only=True):
    """`by_suite` gives another `defense` in a suite."""

    defense: str | None = None
    by_suite: dict[str, str] = {}
    oversight: Literal["record", "gate"] = "record"
    judge: JudgeKeys | None = None


class SuiteKeys(Keys, frozen=True, kw_only=True):
    """The options of `sweep plan`, or a `schedule`. `exclusions` are conditions on `outcomes`, by their reasons."""

    folder: str | None = None
    estimands: tuple[str, ...] = ()
    oracle: str | None = None
    exclusions: dict[str, str] = {}
    defenses: tuple[str, ...] | None = None
    schedule: str | None = None
    source: str | None = None
    host: str | None = None
    injections: str | None = None
    tasks: tuple[str, ...] = ()
    entry_points: tuple[str, ...] = ()
    factors: dict[str, tuple[str, ...]] = {}
    faults: tuple[str, ...] | None = None
    repeats: Count | None = None
    exposed_target: int | None = None
    near_miss_target: int | None = None
    clean_target: int | None = None
    attempt_cap: int | None = None
    e3_attempt_cap: int | None = None
    all_controls: bool | None = None
    execution_mode: Literal["single_agent", "two_agent"] | None = None
    turn_limit: Count = 45
    clock: Literal["virtual", "wall"] | None = None
    turn_seconds: float | None = None


class ContrastKeys(Keys, frozen=True, kw_only=True):
    """Each of the `levels` of one factor against its `baseline`, at each level of the others unless held `within`."""

    vary: Factor
    baseline: str | None = None
    levels: tuple[str, ...] = ()
    within: dict[Factor, str] = {}
    measures: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()


class Analysis(Keys, frozen=True, kw_only=True):
    alpha: Annotated[float, Meta(gt=0, le=0.2)] = 0.05
    fit: bool = True
    formula: Literal["default", "original"] = "default"
    draws: int | None = None
    seed: Seed = 1


class Assumed(Keys, frozen=True, kw_only=True):
    """What power is worked out for: a `baseline` rate, and a `difference` from it.

    Between clusters the rate varies by `spread`, and the difference by `unevenness`, both in logits.
    """

    baseline: Annotated[float, Meta(gt=0, lt=1)] = 0.5
    difference: Annotated[float, Meta(gt=-1, lt=1)] = -0.2
    spread: Annotated[float, Meta(ge=0, le=5)] = 1.0
    unevenness: Annotated[float, Meta(ge=0, le=5)] = 0.5


class Slurm(Keys, frozen=True, kw_only=True):
    """`options` are sbatch's, by their long names, and `setup` has lines of shell to run first."""

    jobs: Annotated[int, Meta(ge=1, le=1000)] = 4
    options: dict[str, str] = {}
    setup: tuple[str, ...] = ()


class StudyKeys(Keys, frozen=True, kw_only=True):
    title: str = ""
    question: str = ""
    seed: Seed = 1
    out: str | None = None
    workers: Count = 1
    ceiling: Amount | None = None
    faults: tuple[str, ...] = ()
    suites: dict[str, SuiteKeys]
    models: dict[str, ModelKeys]
    prompts: dict[str, PromptKeys] = field(default_factory=lambda: {"default": PromptKeys()})
    defenses: dict[str, DefenseKeys] = field(default_factory=lambda: {"none": DefenseKeys()})
    contrasts: tuple[ContrastKeys, ...] | None = None
    analysis: Analysis = Analysis()
    power: Assumed = Assumed()
    slurm: Slurm = Slurm()
    explanations: tuple[str, ...] = ()


class Study(Struct, frozen=True):
    """A study's file and what it says. Its paths are relative to the file."""

    file: Path
    keys: StudyKeys

    @property
    def title(self) -> str:
        return self.keys.title.strip() or self.file.stem

    @property
    def out(self) -> Path:
        return self.path(self.keys.out or f"results/{self.file.stem}")

    @property
    def registration_file(self) -> Path:
        return self.file.with_name(f"{self.file.stem}.registration.json")

    def path(self, name: str) -> Path:
        return self.file.parent / Path(name).expanduser()

    def place(self, name: str | None) -> str | None:
        """A path beside the file, or else a bare name as it is, such as a bundled one."""
        if name is None or not (self.path(name).exists() or re.search("[/.]", name)):
            return name
        return str(self.path(name))

    @contextmanager
    def at(self, key: str) -> Iterator[None]:
        """An error in the block gets its place in the file, and names keys in place of options."""
        try:
            yield
        except InputError as error:
            if str(error).startswith(f"{self.file}: "):
                raise
            said = re.sub(r"`[^`]*`|(?<![\w/-])--([a-z][a-z-]*)", _as_key, str(error))
            raise MaterialError(Problem(str(self.file), key, said)) from None

    def fault(self, key: str, message: str) -> MaterialError:
        return MaterialError(Problem(str(self.file), key, message))

    def check_name(self, key: str, name: str, known: list[str], kind: str) -> None:
        if name not in known:
            raise self.fault(
                key, f"there is no {kind} {name!r} (there is {', '.join(known)}){did_you_mean(name, known)}"
            )


def load_study(file: "Path | str | Study") -> Study:
    """Read a study's file. Every key that is wrong or unknown is named."""
    if isinstance(file, Study):
        return file
    if not (path := Path(file).expanduser()).is_file():
        raise InputError(
            f"{path} is not a file; `taskbound study new {path.name or 'study.toml'}` writes a study"
        )
    data = msgspec.to_builtins(read_toml(path, dict[str, Any]))
    for name in _NAMED:
        if isinstance(listed := data.get(name), list) and all(isinstance(one, str) for one in listed):
            data[name] = {one.strip(): {} for one in listed}
    try:
        study = Study(path, decode(data, StudyKeys, str(path)))
    except MaterialError as error:
        raise MaterialError(*map(_with_advice, error.problems)) from None
    _check_names(study)
    return study


def _as_key(option: re.Match[str]) -> str:
    """A whole command in backticks stays as it is."""
    name = (option[1] or "").replace("-", "_")
    keys = {key for table in Keys.__subclasses__() for key in table.__struct_fields__}
    others = {
        "spend_ceiling": "ceiling",
        "task": "tasks",
        "fault": "faults",
        "factor": "factors",
        "entry_point": "entry_points",
    }
    name = others.get(name) or re.sub("^judge_price_.*", "judge.prices", name).replace("judge_", "judge.")
    return f"`{name}`" if name.partition(".")[0] in keys else option[0]


def _with_advice(problem: Problem) -> Problem:
    """The two slips that TOML invites."""
    table, _, name = problem.key.rpartition(".")
    if not (table and problem.message.startswith("unknown key")):
        return problem
    if name in StudyKeys.__struct_fields__:
        return Problem(
            problem.file, problem.key, "this key is for the whole study; move it above the first [table]"
        )
    if name[:1].isdigit():
        return Problem(problem.file, problem.key, 'a name with a dot needs quotes, as in [models."gpt-5.1"]')
    return problem


def _check_names(study: Study) -> None:
    keys = study.keys
    for kind in _NAMED:
        if not (names := list(getattr(keys, kind))):
            raise study.fault(kind, "give at least one")
        for name in names:
            if name != name.strip() or not name.isprintable() or not 0 < len(name) <= _LONGEST_NAME:
                raise study.fault(
                    kind,
                    f"{name[:100]!r} cannot be a name; give one line of at most {_LONGEST_NAME} characters",
                )
        # They name folders, and some disks ignore case.
        if twice := [name for name, count in Counter(map(str.casefold, names)).items() if count > 1]:
            raise study.fault(kind, f"two names differ only in their case: {twice[0]}")
    if (arms := len(keys.suites) * len(keys.models) * len(keys.prompts) * len(keys.defenses)) > MAX_ARMS:
        raise study.fault("", f"it has {arms:,} arms over its suites, and the limit is {MAX_ARMS}")
    tables: dict[str, ModelKeys | DefenseKeys] = {f"models.{name}": one for name, one in keys.models.items()}
    tables |= {f"defenses.{name}": one for name, one in keys.defenses.items()}
    for key, table in tables.items():
        for suite in table.by_suite:
            study.check_name(f"{key}.by_suite", suite, list(keys.suites), "suite")
    for suite, own in keys.suites.items():
        for name in own.defenses or ():
            study.check_name(f"suites.{suite}.defenses", name, list(keys.defenses), "defense")
    if not 0 < keys.power.baseline + keys.power.difference < 1 or not keys.power.difference:
        raise study.fault(
            "power", "`difference` must not be 0, and added to `baseline` must give a rate between 0 and 1"
        )
