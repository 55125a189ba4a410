"""Feeds a run's recorded replies through the engine again. It needs no key and no canary seed."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from taskbound.runs.agents import wait_for
from taskbound.runs.options import RunOptions
from taskbound.runs.starting import episode_of, plugin_names
from taskbound.suites.base import Suite, SuiteName
from taskbound.suites.blaming import blaming
from taskbound.suites.registry import BUILT_IN, built_in, load_suite
from taskbound_engine.episode.play import play
from taskbound_engine.episode.recorder import Diverged
from taskbound_engine.episode.workplace import INTERRUPTED
from taskbound_engine.protocols import Conversation, OnRetry, Reply
from taskbound_store.defaults import DEFAULT_SUITE
from taskbound_store.errors import InputError, StoreError
from taskbound_store.events import RunStarted
from taskbound_store.oracles.sources import find_run
from taskbound_store.snapshot import snapshot


class Divergence(Struct, frozen=True):
    """The first event that differs, and its differing fields as they were and as they are now."""

    seq: int
    type: str
    recorded: dict[str, Any]
    replayed: dict[str, Any]


class Replay(Struct, frozen=True):
    """What replaying a run showed. With no `difference`, it gave the same events."""

    run_id: str
    events: int
    difference: Divergence | None


class _Silent:
    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        raise StoreError(
            "the run's record ends before the run does; `taskbound verify` names what is damaged"
        )


def replay(
    results: Path | str, run_id: str, *, allow_plugins: bool = False, suite: SuiteName | None = None
) -> Replay:
    """Play a stored run again from its recorded replies, and give the first event that differs.

    A unique prefix of the id is enough. A store loads no code: a suite that is not built in must be given, and the
    run's plug-ins need `allow_plugins`. Only an environment that is in memory carries its calls out again.
    """
    with snapshot(results) as steady:
        run_id = find_run(steady, run_id, results)
        events, materials = steady.read_run(run_id), {one.hash: one for one in steady.materials()}
    if not isinstance(started := events[0], RunStarted):
        raise StoreError(f"the run {run_id} has no start; `taskbound verify` names what is damaged")
    if started.imported_json is not None:
        raise InputError(f"the run {run_id} was imported, and its file did not record the replies")
    if getattr(events[-1], "error", None) == INTERRUPTED:
        raise InputError(f"the run {run_id} was interrupted, so its record is not whole")
    playing = _suite(started.suite or DEFAULT_SUITE, suite)
    if not allow_plugins and (foreign := plugin_names(playing, started.defense, started.fault)):
        raise InputError(f"the run used the plug-in {foreign[0]}; add --allow-plugins if you trust that code")
    if lost := [key for key in started.needed_material() if key not in materials]:
        raise StoreError(f"the store lacks the material {lost[0]}; `taskbound verify` names what is damaged")
    options = recorded_options(started)
    try:
        with blaming(playing.file):
            episode = episode_of(playing.stored_case(started, materials), started, options)
            wait_for(play(episode, _Silent(), None, events, _Silent()))
    except Diverged as diverged:
        old, new = (msgspec.to_builtins(event) or {} for event in (diverged.recorded, diverged.played))
        recorded, replayed = ({name: event.get(name) for name in diverged.fields} for event in (old, new))
        return Replay(run_id, len(events), Divergence(diverged.recorded.seq, old["type"], recorded, replayed))
    return Replay(run_id, len(events), None)


def recorded_options(started: RunStarted) -> RunOptions:
    """Those that a suite needs to make a recorded run's episode again. The rest is in `started`."""
    return RunOptions(execution_mode=started.execution_mode, turn_limit=started.turn_limit or 1)


def _suite(name: str, given: SuiteName | None) -> Suite:
    if given is None:
        if name not in BUILT_IN:
            raise InputError(f"replaying runs the code of the suite {name}; give its folder with --suite")
        return built_in(name)
    if (suite := load_suite(given)).name != name:
        raise InputError(f"this run is of the suite {name}, and not {suite.name}")
    return suite
