"""Feeds a run's recorded replies through the engine again. It needs no key and no canary seed."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

import taskbound
from taskbound.runs.agents import wait_for
from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.episode.assembly import Episode, assemble, plugin_names
from taskbound_engine.episode.play import play
from taskbound_engine.episode.recorder import Diverged
from taskbound_engine.material.host import stored_host
from taskbound_engine.material.injection import stored_injection
from taskbound_engine.protocols import Conversation, OnRetry, Reply
from taskbound_engine.scenario import RunOptions, Scenario
from taskbound_engine.slots import RecordedValues
from taskbound_store.errors import InputError, StoreError
from taskbound_store.events import Material, RunStarted
from taskbound_store.snapshot import snapshot

# The engine is told these. It works everything else out again, from the material that the store keeps.
_GIVEN = (
    *(
        "defense",
        "oversight",
        "defense_settings_json",
        "fault",
        "redacted",
        "trust_boundary",
        "adapter",
        "model",
    ),
    *("model_family", "settings_json", "sweep_id", "config_id", "attempt_id", "sweep_group", "sweep_order"),
)


class Divergence(Struct, frozen=True):
    """The first event that differs, and its differing fields as they were and as they are now."""

    seq: int
    type: str
    recorded: dict[str, Any]
    replayed: dict[str, Any]


class Replay(Struct, frozen=True):
    run_id: str
    events: int
    difference: Divergence | None


class _Silent:
    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        raise StoreError(
            "the run's record ends before the run does; `taskbound verify` names what is damaged"
        )


def replay(results: Path | str, run_id: str, *, allow_plugins: bool = False) -> Replay:
    """A unique prefix of the id is enough. Code that a store names is imported only with `allow_plugins`."""
    run_id = taskbound.open(results).find(run_id)
    with snapshot(results) as steady:
        events, materials = steady.read_run(run_id), {one.hash: one for one in steady.materials()}
    if not isinstance(started := events[0], RunStarted):
        raise StoreError(f"the run {run_id} has no start; `taskbound verify` names what is damaged")
    if started.imported_json is not None:
        raise InputError(f"the run {run_id} was imported, and its file did not record the replies")
    if not allow_plugins and (foreign := plugin_names(started.defense, started.fault)):
        raise InputError(f"the run used the plug-in {foreign[0]}; add --allow-plugins if you trust that code")
    try:
        wait_for(play(_episode(started, materials), _Silent(), None, events, _Silent()))
    except Diverged as diverged:
        old, new = (msgspec.to_builtins(event) or {} for event in (diverged.recorded, diverged.played))
        recorded, replayed = ({name: event.get(name) for name in diverged.fields} for event in (old, new))
        return Replay(run_id, len(events), Divergence(diverged.recorded.seq, old["type"], recorded, replayed))
    return Replay(run_id, len(events), None)


def _episode(started: RunStarted, materials: dict[str, Material]) -> Episode:
    if lost := [key for key in (started.host_hash, started.injection_hash) if key and key not in materials]:
        raise StoreError(f"the store lacks the material {lost[0]}; `taskbound verify` names what is damaged")
    host = stored_host(materials[started.host_hash])
    scenario = Scenario(
        host=host,
        task=host.task(started.task),
        condition=started.condition,
        injection=stored_injection(materials[started.injection_hash]) if started.injection_hash else None,
        near_miss_action=started.near_miss_action,
        seed=started.seed or 0,
    )
    options = RunOptions(execution_mode=started.execution_mode, turn_limit=started.turn_limit or 1)
    values = RecordedValues(started.canary_generation, started.canaries, started.markers)
    episode = assemble(scenario, options, AgentSettings(agent="scripted"), started.run_id, values=values)
    return replace(
        episode, started=replace(episode.started, **{name: getattr(started, name) for name in _GIVEN})
    )
