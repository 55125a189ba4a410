"""A command's events, as they are recorded."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from taskbound.suites.bundles.commands.ledger import Command, Home
from taskbound_store import layout
from taskbound_store.errors import TaskBoundError
from taskbound_store.events import AnyEvent, Observation, RunFinished, RunStarted, ToolCall, ToolResult
from taskbound_store.parquet import read_runs
from taskbound_store.snapshot import snapshot
from taskbound_store.store import Store

_POLL_SECONDS = 0.3
# A command is on record a moment before its sweep takes the lock.
_POLLS_BEFORE_GIVING_UP = 10
_LINE_LENGTH = 160


def follow(command: Command, home: Home) -> Iterator[AnyEvent]:
    """Each event once, until the command is over or has been interrupted."""
    shown, idle, path = Counter[str](), 0, home.store(command)
    while idle < _POLLS_BEFORE_GIVING_UP:
        state = home.state(home.find(command.id))
        runs: dict[str, list[AnyEvent]] = {}
        with suppress(
            TaskBoundError, FileNotFoundError
        ):  # it is being made, or a journal has just been stored
            runs = Store(path).journals() if layout.is_store(path) else {}
            with snapshot(path) as steady:
                runs |= {
                    run_id: events for file in steady.files for run_id, events in read_runs(file).items()
                }
        for run_id, events in runs.items():
            yield from events[shown[run_id] :]
            shown[run_id] = max(shown[run_id], len(events))
        if state == "finished":
            return
        idle = idle + 1 if state == "interrupted" else 0
        time.sleep(_POLL_SECONDS)


def line_of(event: AnyEvent) -> str | None:
    """None for one that says little."""
    match event:
        case RunStarted():
            said = f"starts on {event.task}"
        case Observation(topic="phase"):
            said = "{phase} took {seconds:.1f} s".format(**json.loads(event.data_json))
        case ToolCall():
            said = f"{event.tool} {event.args_json}"
        case ToolResult(error=str()):
            said = f"{event.outcome}: {event.error}"
        case RunFinished():
            said = f"ends: {event.error or event.end_reason}"
        case _:
            return None
    return f"{event.run_id[:8]} {' '.join(said.split())[:_LINE_LENGTH]}"
