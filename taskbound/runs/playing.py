"""One run whose agent is a player: at a prompt, or a command at a time."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from taskbound.runs.agents import wait_for
from taskbound.runs.replaying import recorded_options
from taskbound.runs.single import SingleRun, paused_runs
from taskbound.runs.starting import episode_of, plugin_names
from taskbound.suites.base import Suite
from taskbound.suites.registry import BUILT_IN, built_in
from taskbound_engine.agents.settings import PLAYER, AgentSettings
from taskbound_engine.outside.seating import only_actor
from taskbound_engine.protocols import Agent, CallResult, Conversation, OnRetry, Prompt, Reply
from taskbound_store import layout
from taskbound_store.defaults import DEFAULT_SUITE
from taskbound_store.errors import InputError
from taskbound_store.events import RunFinished, RunStarted
from taskbound_store.store import Store

Seen = Prompt | Reply | CallResult


class Pause(Exception):
    """The player has no move for now."""


class Player(Struct, frozen=True):
    """`move` gets the conversation and gives a reply, or raises `Pause`. `watch` gets what has come of it."""

    move: Callable[[Conversation], Reply]
    watch: Callable[[Sequence[Seen]], None]


class _Seated(Agent):
    def __init__(self, player: Player) -> None:
        self._player, self._shown = player, 0
        self._conversation: Conversation | None = None

    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        self._conversation = only_actor(self._conversation, conversation)
        self._show()
        reply = self._player.move(conversation)
        self._shown = len(conversation.items) + 1
        return reply

    def close(self) -> None:
        self._show()

    def _show(self) -> None:
        if self._conversation and self._shown:
            self._player.watch(self._conversation.items[self._shown :])
            self._shown = 0


def play_as(player: Player, single: SingleRun) -> RunFinished | None:
    """It gives the run's end once that is stored, or None if the player paused."""
    try:
        events = wait_for(single.play(_Seated(player)))
    except Pause:
        return None
    single.commit(events)
    assert isinstance(events[-1], RunFinished)
    return events[-1]


def open_run(out: Path, run_id: str | None) -> RunStarted:
    """The start of a player's run that is not over: the one with this id, or the only one."""
    starts = (events[0] for events in paused_runs(Store(out)).values())
    found = {one.run_id: one for one in starts if isinstance(one, RunStarted) and one.adapter == PLAYER}
    if run_id is None and len(found) > 1:
        raise InputError(f"{out} has several runs in play; choose one with --resume: {', '.join(found)}")
    if (started := found.get(run_id or next(iter(found), ""))) is None:
        advice = f"it has {', '.join(found)}" if found else "begin one with `taskbound play`, and no move"
        raise InputError(f"{out} has no run{f' {run_id!r}' if run_id else ''} in play; {advice}")
    return started


def from_record(out: Path, started: RunStarted, given: Suite | None) -> SingleRun:
    """A player's run, made again from its store. So a move needs no options, and gives none away."""
    name = started.suite or DEFAULT_SUITE
    if (suite := given or (built_in(name) if name in BUILT_IN else None)) is None or suite.name != name:
        raise InputError(f"this run is of the suite {name}; give it, or its folder, with --suite")
    if started.defense_settings_json or plugin_names(suite, started.defense, started.fault):
        raise InputError(
            "this run has a judge or a plug-in, which a store cannot start; repeat all its options"
        )
    case = suite.stored_case(
        started,
        {key: layout.read_material(layout.material_path(out, key)) for key in started.needed_material()},
    )
    options = recorded_options(started)
    return SingleRun(
        Store(out), case, episode_of(case, started, options), AgentSettings(agent=PLAYER), options
    )
