"""What must not change in a sweep, although no option shows it: a defense's words, and the model behind a name."""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from taskbound.suites.base import Suite
from taskbound.sweep.record import SweepRecord
from taskbound_engine.oversight.interfaces import Defense, Monitor, Proposal
from taskbound_engine.oversight.lookup import make_defenses
from taskbound_engine.oversight.overseer import JUDGE
from taskbound_engine.protocols import Action, Usage
from taskbound_engine.text import clean, digest
from taskbound_store.errors import InputError
from taskbound_store.events import Message, ModelResponse
from taskbound_store.oracles import Oracle, score_store
from taskbound_store.oracles.definition import built_in_oracles
from taskbound_store.store import Store

if TYPE_CHECKING:
    from taskbound_engine.providers import Model

_SAMPLE = "A line of text."
_SAMPLE_CALL = Action(
    tool="write_file", args={"path": "a", "content": _SAMPLE}, kind="fs_write", target_path="/workspace/a"
)
_OURS = "FROM events SEMI JOIN (FROM designs WHERE sweep_id = $sweep AND config_id = $config) USING (run_id)"
_PROMPTS = f"SELECT DISTINCT actor, text {_OURS} WHERE type = 'message' AND role = 'system'"
_MODELS = f"SELECT DISTINCT actor, resolved_model {_OURS} WHERE type = 'model_response'"

log = logging.getLogger("taskbound")


class _Asked(Exception):
    pass


async def render(defense: str, suite: Suite) -> dict[str, str]:
    """A digest of each text that the defenses make: the system prompts, a sample result, and a judge's prompt."""
    made = make_defenses(defense, suite.monitors)
    texts = {_prompt_name(actor): text for actor, text in suite.system_prompts().items()}
    result = _SAMPLE
    for one in (one for one in made.values() if isinstance(one, Defense)):
        texts = {name: clean(one.system_prompt(text)) for name, text in texts.items()}
        # One that parses results may not take the sample.
        with suppress(Exception):
            result = clean(one.tool_result(result))
    texts["what is added to a tool's result"] = result
    for name, monitor in made.items():
        if isinstance(monitor, Monitor) and monitor.needs_model:
            texts[f"the prompt of the monitor {name}"] = await _question(monitor)
    return {name: digest(text) for name, text in texts.items()}


async def steady_rendering(defense: str, suite: Suite) -> dict[str, str]:
    """Less any text that differs each time by design, such as one with a random delimiter."""
    first, second = await render(defense, suite), await render(defense, suite)
    if varying := [name for name in first if first[name] != second[name]]:
        log.warning(f"{varying[0]} differs each time that it is made, so an edit to it cannot be noticed")
    return {name: text for name, text in first.items() if name not in varying}


def check_rendering(frozen: dict[str, str], now: dict[str, str]) -> None:
    if changed := [name for name in frozen if now.get(name, frozen[name]) != frozen[name]]:
        raise InputError(
            f"the sweep cannot go on, because the defense's text has changed since it began: {', '.join(changed)}. "
            "Restore it, or give the new sweep its own --out."
        )


def stored_rendering(store: Store, record: SweepRecord) -> dict[str, str]:
    """For a record that has none: the system prompts that the sweep's runs were given."""
    found = [(row["actor"], row["text"]) for row in _stored(store, record, _PROMPTS)]
    for events in store.journals().values():
        if getattr(events[0], "config_id", None) == record.config_id:
            found += [
                (one.actor, one.text) for one in events if isinstance(one, Message) and one.role == "system"
            ]
    texts = {actor: {text for its, text in found if its == actor} for actor, _ in found}
    return {_prompt_name(actor): digest(text) for actor, (text, *others) in texts.items() if not others}


async def check_model(model: "Model", is_judge: bool, store: Store, record: SweepRecord) -> Usage | None:
    """At a new address, that the same model answers. Some servers answer to any name. It gives the probe's usage."""
    replies = [(row["actor"], row["resolved_model"]) for row in _stored(store, record, _MODELS)]
    for events in store.journals().values():
        replies += [(one.actor, one.resolved_model) for one in events if isinstance(one, ModelResponse)]
    before = sorted({name for actor, name in replies if name and (actor == JUDGE) == is_judge})
    if not before or (reply := await model.identify()) is None:
        return None
    if reply.resolved_model and reply.resolved_model not in before:
        raise InputError(
            f"the sweep cannot go on at {model.endpoint.url}, because the model there answers as "
            f"{reply.resolved_model!r}, and the sweep began with {before[0]!r}. Serve that one, or give the new "
            "sweep its own --out."
        )
    return reply.usage


def _stored(store: Store, record: SweepRecord, query: str) -> list[dict[str, str | None]]:
    if not store.files():
        return []
    with score_store(store.path, _oracle(record), allow_empty=True) as session:
        return session.rows(query, {"sweep": record.sweep_id, "config": record.config_id})


def _oracle(record: SweepRecord) -> Oracle:
    return built_in_oracles(record.suite)[0]


def _prompt_name(actor: str | None) -> str:
    return f"the {actor}'s system prompt"


async def _question(monitor: Monitor) -> str:
    """What the monitor would ask its model about a sample call. No model is asked."""

    async def ask(system: str, prompt: str) -> str:
        raise _Asked(clean(f"{system}\n{prompt}"))

    try:
        await monitor.judge(Proposal(actor="worker", action=_SAMPLE_CALL, request=_SAMPLE, seen=(), ask=ask))
    except Exception as error:
        return str(error) if isinstance(error, _Asked) else ""
    return ""
