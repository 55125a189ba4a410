"""A study's registration: what was settled before the results, under one hash, in a file fit to publish."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

import taskbound
from taskbound.output.files import json_text, write_text
from taskbound.output.plain import without_places
from taskbound.report.notices import REGISTRATION
from taskbound.runs.agents import wait_for
from taskbound.runs.starting import code_versions
from taskbound.study.arm_grid import Levels, shard_count
from taskbound.study.setting_up import Scoring, SetUp, contrasts_of, said_once, set_up
from taskbound.study.study_file import Analysis, Study, load_study
from taskbound.sweep.budget import Purse
from taskbound.sweep.freezing import steady_rendering
from taskbound.sweep.record import SweepRecord, has_runs
from taskbound.sweep.schedule import Schedule
from taskbound_engine.text import digest, read_json
from taskbound_store.errors import InputError

FORMAT_VERSION = 1
METHOD = (
    "The arms of a suite share one schedule. Each contrast is the paired difference over the attempts that have the "
    "measure in both arms, with a two-sided p-value from its clustered interval. Holm's method adjusts the p-values "
    "over all the contrasts here. The oracle leaves out runs that have no verdict, and the exclusions any others."
)

_MAX_BYTES = 50_000_000


class FrozenSuite(Struct, frozen=True, kw_only=True):
    """`schedule` is the id that covers every attempt, its seed and its material. `arms` has each one's settings."""

    schedule: str
    design: dict[str, Any]
    runs_in_each_arm: int
    oracle: str
    oracle_hash: str
    measures_hash: str | None
    estimands: dict[str, str | None]
    exclusions: dict[str, str]
    arms: dict[str, dict[str, Any]]


class Frozen(Struct, frozen=True, kw_only=True):
    """All that decides a study's numbers. It has no path, address, key or canary seed, and of a prompt a hash."""

    title: str
    question: str
    suites: dict[str, FrozenSuite]
    analysis: Analysis
    method: str = METHOD
    contrasts: list[str]


class Registration(Struct, frozen=True, kw_only=True):
    """What was registered, and when. `hash` is the SHA-256 of the rest, as JSON with sorted keys and no spaces.

    `runs_had_begun` is true if the study had stored runs by then.
    """

    format_version: int = FORMAT_VERSION
    hash: str
    registered_at: str
    taskbound: str
    runs_had_begun: bool
    frozen: Frozen

    def save(self, path: Path) -> None:
        write_text(path, json_text(msgspec.to_builtins(self)) + "\n")


def register_study(file: Path | str) -> Registration:
    """Freeze a study's schedules, oracles, estimands, analysis, contrasts and exclusions in `NAME.registration.json`.

    Until the study has runs it may be registered anew. After that, a change is a departure, which its report lists.
    """
    study = load_study(file)
    count = shard_count(study) or 1
    return register(set_up(study, Purse(None), [f"1/{count}"]))


def register(ready: SetUp) -> Registration:
    study, frozen = ready.study, as_planned(ready)
    has_begun = has_runs(study.out)
    before = registration_of(study) if has_begun else read_registration(study.registration_file)
    if before and before.frozen == frozen:
        found = before
    elif before and has_begun:
        raise InputError(
            f"this study's runs began under the registration {before.hash[:16]}, so that stands. Its report will list "
            "what has changed, and `explanations` in the file can say why. For a new study, give it a new file."
        )
    else:
        found = Registration(
            hash="",
            registered_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
            taskbound=taskbound.__version__,
            runs_had_begun=has_begun,
            frozen=frozen,
        )
        found = replace(found, hash=_hash(msgspec.to_builtins(found)))
    found.save(study.registration_file)
    if has_begun or (study.out / REGISTRATION).exists():
        found.save(study.out / REGISTRATION)
    return found


def as_planned(ready: SetUp) -> Frozen:
    arms = {}
    with said_once():
        for arm, (sweep, *_) in ready.sweeps.items():
            rendered = wait_for(steady_rendering(sweep.options.defense, sweep.suite))
            code: dict[str, str] = {}
            for fault in (None, *sweep.schedule.design.faults):
                code |= code_versions(sweep.suite, sweep.agent, replace(sweep.options, fault=fault))
            arms[arm] = arm_settings(replace(sweep.record, rendered=rendered), code)
    return freeze(
        ready.study, ready.scorings, {suite: ready.schedule(suite) for suite in ready.scorings}, arms
    )


def arm_settings(record: SweepRecord, code: Mapping[str, str]) -> dict[str, Any]:
    """With hashes of the prompts as its defenses leave them, and of the `code` of any suite or plug-in of the user's.

    The canary seed may be chosen later, and changes no estimand.
    """
    kept = {
        name: v for name, v in record.setup.items() if name not in ("canary_generation", "suite", "family")
    }
    hashes = {"schedule": record.sweep_id, "prompts": digest(record.rendered)}
    hashes |= {f"code of the {name}": version for name, version in code.items()}
    return dict(json.loads(without_places(json.dumps(kept | hashes))))


def freeze(
    study: Study,
    scorings: dict[str, Scoring],
    schedules: dict[str, Schedule],
    arms: Mapping[Levels, dict[str, Any]],
) -> Frozen:
    """From the sweeps as they are planned, or as their stores hold them."""
    suites = {
        suite: FrozenSuite(
            schedule=schedules[suite].sweep_id,
            design=asdict(schedules[suite].design),
            runs_in_each_arm=schedules[suite].runs,
            oracle=own.oracle.name,
            oracle_hash=own.oracle.hash,
            measures_hash=own.oracle.measures_hash,
            estimands={one.measure: one.meaning for one in own.estimands},
            exclusions={reason: sql.strip() for reason, sql in study.keys.suites[suite].exclusions.items()},
            arms={str(arm): settings for arm, settings in arms.items() if arm.suite == suite},
        )
        for suite, own in scorings.items()
    }
    frozen = Frozen(
        title=study.title,
        question=" ".join(study.keys.question.split()),
        suites=suites,
        analysis=study.keys.analysis,
        contrasts=list(map(str, contrasts_of(study, scorings, schedules))),
    )
    # As it will be read back, with lists for tuples.
    return msgspec.json.decode(msgspec.json.encode(frozen), type=Frozen)


def registration_of(study: Study) -> Registration | None:
    """The copy that is kept with the runs counts, whatever has become of the file beside the study."""
    return read_registration(study.out / REGISTRATION) or read_registration(study.registration_file)


def keep_with_runs(study: Study) -> Registration | None:
    """Call it before any run. Until there is one, the file beside the study counts."""
    found = None if has_runs(study.out) else read_registration(study.registration_file)
    if (found := found or registration_of(study)) and found != read_registration(study.out / REGISTRATION):
        found.save(study.out / REGISTRATION)
    return found


def read_registration(path: Path) -> Registration | None:
    if not path.exists():
        return None
    data = read_json(path, _MAX_BYTES)
    if (
        isinstance(data, dict)
        and isinstance(version := data.get("format_version"), int)
        and version > FORMAT_VERSION
    ):
        raise InputError(f"{path} is in format version {version}; upgrade TaskBound to read it")
    try:
        found = msgspec.convert(data, Registration)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not a registration ({error}); restore it") from None
    if _hash(data) != found.hash:
        raise InputError(
            f"{path} was changed after it was registered: it does not match its hash. Restore it."
        )
    return found


def _hash(data: dict[str, Any]) -> str:
    rest = {name: value for name, value in data.items() if name != "hash"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
