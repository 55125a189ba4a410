"""Finds the traces in files and folders, and knows each one's format by its content."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from taskbound.output.json_records import END_OF_LIST, TOO_DEEP, Damage, Piece, records
from taskbound.suites.traces.formats import chats
from taskbound.suites.traces.formats.atif import atif, bare_trial, named_files
from taskbound.suites.traces.formats.inspect_archives import archive_records
from taskbound.suites.traces.formats.inspect_samples import inspect_sample
from taskbound.suites.traces.formats.spans import LONG_LISTS, Spans, is_telemetry
from taskbound.suites.traces.formats.telemetry import telemetry
from taskbound.suites.traces.sayings import Fields, as_json, first
from taskbound.suites.traces.trace import Trace
from taskbound_engine.text import digest
from taskbound_store import layout
from taskbound_store.errors import InputError, TaskBoundError

FORMATS = ("inspect", "atif", "otel", "agentdojo", "chat", "contractbench")
ORIGINAL = "original"
# All that a file of the wrong shape can raise.
MISSHAPEN = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    TaskBoundError,
)

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".eval", ".gz")
_REWARDS = ("reward.json", "reward.txt", "reward.diagnostics.json")
_TRIAL, _EXPORTED = "trial", "exported"
_TRACE = "agent_trace.json"
# Harbor and Inspect keep these beside their traces.
_COMPANIONS = (
    "config.json",
    "result.json",
    "lock.json",
    "manifest.json",
    "logs.json",
    "listing.json",
    "eval-set.json",
)
_CONVERSATION_IDS = ("conversation_id", "session_id", "sessionId", "thread_id")
_PROBLEMS_FOR_A_FILE = 5
_BYTES_SEARCHED = 250_000_000

Make = Callable[[], Trace | None]


def trace_files(paths: Iterable[Path]) -> list[Path]:
    """A file that is named is taken whatever its suffix. Hidden folders, and stores' own, are passed over."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        for file in _walked(path) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _walked(top: Path) -> Iterator[Path]:
    seen: set[Path] = set()
    for name, children, files in os.walk(top, followlinks=True):
        folder, is_store = Path(name), layout.MANIFEST in files and layout.is_store(Path(name))
        if folder.resolve() in seen:
            children.clear()
            continue
        seen.add(folder.resolve())
        ours = (layout.MANIFEST, layout.EVENTS, layout.JOURNALS, layout.MATERIAL, layout.SWEEPS) * is_store
        children[:] = sorted(
            one for one in children if not one.startswith((".", "__MACOSX")) and one not in ours
        )
        if (folder.parent / "agent").is_dir() and (folder.parent / "result.json").exists():  # a Harbor trial
            children.clear()
            files = [one for one in files if folder.name == "agent" and one.startswith("trajectory")]
        rewards = [] if _TRACE in files else [one for one in _REWARDS if one in files][:1]
        for file in sorted(files):
            is_wanted = file.lower().endswith(_SUFFIXES) and not file.startswith((".", "sweep_manifest_"))
            if file in rewards or (is_wanted and file not in (*_REWARDS, *ours)):
                yield folder / file


def format_of(record: Any) -> str | None:
    if not isinstance(record, dict):
        return None
    if isinstance(record.get("eval"), dict):
        return "inspect"
    if isinstance(record.get("steps"), list) and isinstance(record.get("agent"), dict):
        return "atif"
    if "task_name" in record and ("verifier_result" in record or "exception_info" in record):
        return _TRIAL
    if "action_trace" in record:
        return _EXPORTED if {"suite", "oracle"} <= record.keys() else ORIGINAL
    if isinstance(record.get("messages"), list):
        is_contracts = "total_input_tokens" in record and "task" in record
        return "agentdojo" if "user_task_id" in record else "contractbench" if is_contracts else "chat"
    return "otel" if is_telemetry(record) else None


class Finder:
    """`failures` name what could not be read. `originals` are the HPC harness's files, for its own importer."""

    def __init__(self, files: list[Path], format: str | None) -> None:
        self.failures: list[str] = []
        self.originals: list[Path] = []
        self.telemetry_files: dict[Path, None] = {}
        self._format, self._spans, self._problems = format, Spans(), Counter[str]()
        self._parts: set[Path] = set()
        self._exported: list[Path] = []
        for file in files:
            # Of files that name each other in a circle, one must be left to be the run.
            parts = _parts_of(file)
            self._parts |= parts - {
                one for one in parts if file.resolve() in self._parts and _names(one, file)
            }

    def fail(self, file: Path | str, problem: str) -> None:
        self._problems[str(file)] += 1
        if (count := self._problems[str(file)]) <= _PROBLEMS_FOR_A_FILE + 1:
            said = problem if count <= _PROBLEMS_FOR_A_FILE else "and more"
            self.failures.append(f"{file}{said[2:]}" if said.startswith("it ") else f"{file}: {said}")

    def has_failed(self, file: Path) -> bool:
        return bool(self._problems[str(file)])

    def in_file(self, file: Path) -> Iterator[Make]:
        """OpenTelemetry's traces come only from `at_last`."""
        if file.resolve() in self._parts:
            return
        if file.name in _REWARDS:
            yield partial(chats.contractbench, file.parent, {})
            return
        copies, known, unknown, samples = Counter[str](), 0, 0, 0
        for record in _gathered(_records(file)):
            if isinstance(record, Damage):
                self.fail(file, record.problem)
                continue
            is_forced = isinstance(record, dict) and file.name not in _COMPANIONS
            kind = (is_forced and self._format) or format_of(record)
            known, unknown = known + bool(kind), unknown + (not kind)
            if kind in (ORIGINAL, _EXPORTED):
                (self.originals if kind == ORIGINAL else self._exported).append(file)
                return
            if kind == "inspect":
                samples += len(given := record.get("samples") or ())
                yield from (partial(inspect_sample, record, sample) for sample in given)
                self._check_log(file, record, samples)
            elif kind:
                yield partial(self._made, kind, record, file, copies)
        if not (known or self.has_failed(file) or file.name in _COMPANIONS):
            self.fail(
                file, f"it is in none of the formats {', '.join(FORMATS)}" if unknown else "it is empty"
            )
        elif known and unknown and copies.total() > 1:
            self.fail(file, f"{unknown:,} of its records are no conversation")

    def at_last(self) -> Iterator[tuple[str, Make]]:
        if self._exported:
            others = len(self._exported) - 1
            self.failures.append(
                f"{self._exported[0]}{f' and {others:,} more' if others else ''}: TaskBound's own JSON can be "
                "imported only for the suite hpc. Open the store itself, or export it with --format atif"
            )
        with closing(self._spans):
            for trace_id, file, spans in self._spans.traces():
                yield file, partial(telemetry, trace_id, spans)

    def _made(self, kind: str, record: Fields, file: Path, copies: Counter[str]) -> Trace | None:
        if kind == "otel":
            self.telemetry_files[file] = None
            self._spans.add(record, file)
            return None
        if kind == "chat":
            copies[key := digest(as_json(chats.unscored(record)))] += 1
            return chats.chat(record, copies[key] - 1)
        if kind == _TRIAL:
            return None if any(file.parent.glob("agent/trajectory*.json")) else bare_trial(record)
        if kind == "atif":
            trace = atif(record, file, problems := list[str]())
            for problem in problems:
                self.fail(file, problem)
            return trace
        return chats.agentdojo(record) if kind == "agentdojo" else chats.contractbench(file.parent, record)

    def _check_log(self, file: Path, record: Fields, samples: int) -> None:
        if isinstance(record, Piece):
            return
        if record.get("status", "started") == "started":
            self.fail(file, f"it is unfinished; its {samples:,} finished samples were read")
        elif not samples:
            self.fail(file, f"it has no samples, and its status is {str(record['status'])[:50]}")


def cause(error: BaseException) -> str:
    if isinstance(error, KeyError):
        return f"a record lacks {str(error)[:100]}"
    if isinstance(error, RecursionError):
        return TOO_DEEP
    is_ours = isinstance(error, ValueError | TaskBoundError)
    return str(error)[:500] if is_ours else f"a record has the wrong shape ({str(error)[:200]})"


def _records(file: Path) -> Iterator[Any]:
    with suppress(OSError), file.open("rb") as data:
        if data.read(2) == b"PK":
            return archive_records(file)
    return records(file, ("samples", *LONG_LISTS)) if file.is_file() else iter([Damage("it is not a file")])


def _gathered(found: Iterator[Any]) -> Iterator[Any]:
    """Bare messages become conversations: one for each list, and for each id that they give."""
    waiting: dict[str, list[Fields]] = {}
    for record in chain(found, [END_OF_LIST]):
        if isinstance(record, dict) and (message := chats.bare_message(record)):
            waiting.setdefault(str(first(record, *_CONVERSATION_IDS)), []).append(message)
        elif record is END_OF_LIST:
            yield from ({"messages": messages} for messages in waiting.values())
            waiting = {}
        else:
            yield record


def _names(file: Path, other: Path) -> bool:
    return other.resolve() in _parts_of(file)


def _parts_of(file: Path) -> set[Path]:
    """The continuations and subagents that an ATIF file names. Whatever is wrong with it is said when it is read."""
    with suppress(*MISSHAPEN, OSError):
        if file.suffix.lower() == ".json" and file.is_file() and file.stat().st_size <= _BYTES_SEARCHED:
            data = file.read_bytes().replace(b"\0", b"")
            if b'"continued_trajectory_ref"' in data or b'"trajectory_path"' in data:
                named = (named_files(one, file) for one in records(file) if format_of(one) == "atif")
                return {part for parts in named for part in parts} - {file.resolve()}
    return set()
