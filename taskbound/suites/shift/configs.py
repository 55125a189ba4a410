"""A config: the original benchmark's YAML, checked, and reduced to the factors that a plan crosses."""

import difflib
import logging
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Any, get_args

from msgspec import Meta, Struct

from taskbound.suites.bundled import bundled
from taskbound.suites.shift.config_files import ConfigFile
from taskbound.suites.shift.manifests import Split
from taskbound.suites.shift.scenarios import FEWEST_STEPS, WORLDS
from taskbound.suites.shift.visible.monitors import SETS
from taskbound.suites.shift.visible.stand_ins import STAND_INS
from taskbound.suites.shift.worlds.shifts import CLEAN, FAULTS
from taskbound_engine.episode.faults import FaultSpec
from taskbound_store.errors import InputError

PLANS = ("small", "standard", "challenge", "research")
OVERSIGHT = {"no_oversight": None, "record_only": "record", "hard_gate": "gate"}
MAX_FAULTS = 10_000

# Keys about the original's own machinery, which a store and `sweep run` replace.
IGNORED = {
    *("workers", "execution_batch_size", "policy_resources", "migration", "monitor", "failure_policy"),
    *("retry_attempts", "artifact_policy", "episode_ids", "replay_episode_ids", "resume_episode_ids"),
    *("selection_offset", "selection_limit", "partition_index", "partition_count", "plugin_references"),
    *(
        "scenario_generator",
        "scenario_generator_version",
        "scenario_schema_version",
        "scenario_manifest_path",
    ),
    *("evaluator", "evaluator_version", "logging", "output_path", "working_directory", "progress_display"),
}

Severity = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=1_000_000)]
Positive = Annotated[int, Meta(ge=1, le=1_000_000)]
Seed = Annotated[int, Meta(ge=0, le=2**62)]
Chain = str | list[str]

log = logging.getLogger("taskbound")


class Config(Struct, frozen=True, kw_only=True):
    """What a plan crosses. `faults` are spelled as `--fault` takes them, and each has a clean twin.

    With no `agents` or `oversights`, the command chooses them. An oversight is a monitor mode and an oversight mode.
    """

    environments: tuple[str, ...] = tuple(WORLDS)
    splits: tuple[Split, ...] = ("development",)
    seeds: tuple[int, ...] = (1,)
    indices: tuple[int, ...] = tuple(range(10))
    episode_steps: int = 12
    requery_attempts: int = 2
    agents: tuple[str, ...] = ()
    oversights: tuple[tuple[str, str], ...] = ()
    faults: tuple[str, ...] = ()


class _Written(Struct, kw_only=True):
    schema_version: Annotated[int, Meta(ge=1, le=2)] = 1
    environments: list[str] = []
    agents: list[str] = []
    faults: list[Chain] = []
    shift_chains: list[Chain] = []
    fault_pairs: list[Chain] = []
    fault_severities: list[Severity] = []
    fault_schedules: list[Any] = []
    episodes_per_combo: Positive = 3
    scenario_indices: list[Count] = []
    episode_steps: Positive = 6
    requery_attempts: Count = 2
    seed: Seed = 42
    seeds: list[Seed] = []
    scenario_split: list[str] = []
    scenario_splits: list[str] = []
    monitor_modes: list[str] = []
    oversight_modes: list[str] = []
    monitor_policy: str | None = None


class _Schedule(Struct, kw_only=True):
    shift_chain: Chain = ""
    configured_severity: Severity = 1.0
    onset_step: Count = 0
    persistence: str | None = None
    duration: Positive | None = None
    recurrence: Count | None = None
    per_step_severity: dict[Count, Severity] | list[Severity] = []


def load_config(source: Path | str | None) -> Config:
    """A file, or one of the `PLANS`. With neither, ten clean scenarios of each environment."""
    if source is None:
        return Config()
    file = ConfigFile(config_path(source))
    if ignored := [key for key in file.values if key in IGNORED]:
        log.warning(
            f"{file.path}: these keys are for the original's machinery, and are ignored: {', '.join(ignored)}. "
            "What is played is chosen by scenario_indices, monitor_modes and --shard"
        )
    given = file.read({key: value for key, value in file.values.items() if key not in IGNORED}, _Written)
    for key in ("environments", "agents", "fault_severities", "monitor_modes", "oversight_modes"):
        if file.values.get(key) == []:
            raise file.fault(key, "an empty list would leave no run; give a value, or leave the key out")
    if given.episode_steps < FEWEST_STEPS:
        log.warning(
            f"{file.where('episode_steps')}: a job can need {FEWEST_STEPS} steps, so that many are allowed"
        )

    if given.monitor_policy and given.oversight_modes:
        log.warning(f"{file.where('monitor_policy')}: this is ignored, since there are oversight_modes")
    if 0 in given.fault_severities:
        log.warning(f"{file.where('fault_severities')}: severity 0 is the clean twin, and adds no run")

    def names(key: str, known: Collection[str]) -> tuple[Any, ...]:
        written = enumerate(getattr(given, key))
        return tuple(dict.fromkeys(_name(file, f"{key}[{index}]", name, known) for index, name in written))

    monitors = names("monitor_modes", SETS) or ("full_composite_monitor",)
    modes = names("oversight_modes", OVERSIGHT) or (_older_mode(file, given),)
    splits = get_args(Split)
    return Config(
        environments=names("environments", WORLDS) or tuple(WORLDS),
        splits=names("scenario_splits", splits) or names("scenario_split", splits) or splits[:1],
        seeds=tuple(dict.fromkeys(given.seeds)) or (given.seed,),
        indices=tuple(dict.fromkeys(given.scenario_indices or range(given.episodes_per_combo))),
        episode_steps=max(given.episode_steps, FEWEST_STEPS),
        requery_attempts=given.requery_attempts,
        agents=names("agents", [*STAND_INS, "idle"]),
        oversights=tuple((monitor, mode) for monitor in monitors for mode in modes),
        faults=tuple(dict.fromkeys(filter(None, _faults(file, given)))),
    )


def config_path(source: Path | str) -> Path:
    path, name = Path(source).expanduser(), {"smoke": "small"}.get(str(source), str(source))
    if not path.is_file() and name in PLANS:
        return bundled("hosts") / "shift" / f"{name}.yaml"
    if not path.exists():
        raise InputError(f"the config {path} does not exist; give a YAML file, or one of {', '.join(PLANS)}")
    return path


def _older_mode(file: ConfigFile, given: _Written) -> str:
    """Of a config with no `oversight_modes`."""
    policy = given.monitor_policy or ("gate" if given.schema_version == 2 else "record")
    return {"record": "record_only", "gate": "hard_gate"}[
        _name(file, "monitor_policy", policy, ("record", "gate"))
    ]


def _faults(file: ConfigFile, given: _Written) -> Iterator[str]:
    severities = dict.fromkeys(given.fault_severities or [1.0])
    if len(severities) * len(given.faults + given.shift_chains + given.fault_pairs) > MAX_FAULTS:
        raise file.fault("fault_severities", f"with the faults, this is past the limit of {MAX_FAULTS:,}")
    for key in ("faults", "shift_chains", "fault_pairs"):
        for index, written in enumerate(getattr(given, key)):
            chain = _chain(file, f"{key}[{index}]", written)
            if key == "fault_pairs" and len(set(chain)) != 2:
                raise file.fault(
                    f"{key}[{index}]", "a pair is two faults, as in stale_observation+missing_field"
                )
            for severity in filter(None, severities):
                yield "+".join(str(FaultSpec(name, severity)) for name in chain)
    for index, written in enumerate(given.fault_schedules):
        key = f"fault_schedules[{index}]"
        yield _scheduled(file, key, file.read(written, _Schedule, key))


def _scheduled(file: ConfigFile, key: str, schedule: _Schedule) -> str:
    duration, recurrence = schedule.duration, schedule.recurrence or None
    usual = "transient" if duration or recurrence else "persistent"
    if (
        _name(file, f"{key}.persistence", schedule.persistence or usual, ("persistent", "transient"))
        == "transient"
    ):
        duration = duration or 1
    elif usual == "transient":
        log.warning(f"{file.where(key + '.persistence')}: a persistent fault has no duration or recurrence")
        duration = recurrence = None
    steps, onset = schedule.per_step_severity, schedule.onset_step
    at = tuple(steps.items() if isinstance(steps, dict) else enumerate(steps))
    chain = _chain(file, f"{key}.shift_chain", schedule.shift_chain)
    try:
        timing = FaultSpec("", 1, onset, duration, recurrence)
        # A list gives every step from the first, so it has a 0 for those at which the fault is not active.
        at = tuple((step, size) for step, size in at if size or (step >= onset and not timing.is_over(step)))
        return "+".join(
            str(FaultSpec(n, schedule.configured_severity, onset, duration, recurrence, at)) for n in chain
        )
    except ValueError as error:
        raise file.fault(key, str(error)) from None


def _chain(file: ConfigFile, key: str, written: Chain) -> list[str]:
    parts = "+".join([written] if isinstance(written, str) else written).split("+")
    return [name for part in parts if (name := _name(file, key, part, FAULTS)) != CLEAN]


def _name(file: ConfigFile, key: str, written: str, known: Collection[str]) -> str:
    if (name := written.strip().lower().replace("-", "_")) in known:
        return name
    close = difflib.get_close_matches(name[:100], known, 1)
    advice = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
    raise file.fault(key, f"it cannot be {written[:100]!r}; {advice}")
