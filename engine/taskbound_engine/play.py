"""Plays an episode from its first event to its last, with one agent or with a planner and a worker."""

from collections.abc import Sequence

from taskbound_engine import prompts
from taskbound_engine.calls import Calls
from taskbound_engine.episode import Episode
from taskbound_engine.loop import Loop, RunEnded
from taskbound_engine.policy import Policy
from taskbound_engine.protocols import Agent, Conversation, Environment, Sink
from taskbound_engine.recorder import Recorder
from taskbound_engine.site.environment import Site
from taskbound_engine.text import parsed_form
from taskbound_store.events import AnyEvent, Effect, RunFinished


async def play(
    episode: Episode, agent: Agent, sink: Sink | None = None, recorded: Sequence[AnyEvent] = ()
) -> list[AnyEvent]:
    """All the run's events. Those in `recorded` are followed, and only new ones reach the sink.

    If the agent raises, the episode is paused: playing it again with what the sink holds goes on from there.
    """
    started = episode.started
    recorder = Recorder(started.run_id, sink, recorded)
    setup = [
        Effect(effect="setup", path=path, content=content, content_json=parsed_form(content))
        for path, content in sorted(episode.setup.items())
    ]
    recorder.emit(started, *setup)
    site = Site(episode.scenario.host, episode.setup, Policy(started.account_roots, started.account_verbs))
    loop = Loop(agent, Calls(episode, site, recorder), recorder, started.turn_limit or 1)
    workflow = _two_agents if started.execution_mode == "two_agent" else _single_agent
    try:
        answer = await workflow(episode, site, loop)
        end = RunEnded("answered" if answer.strip() else "no_final_answer", answer)
    except RunEnded as early:
        end = early
    recorder.emit(
        RunFinished(
            answer=end.words,
            end_reason=end.reason,
            raw_stop=loop.last_reply.raw_stop if loop.last_reply else None,
            turns=recorder.turn,
            error=end.error,
        )
    )
    return recorder.events


async def _single_agent(episode: Episode, site: Environment, loop: Loop) -> str:
    return await loop.converse(Conversation("agent", prompts.AGENT, site.tools), episode.request)


async def _two_agents(episode: Episode, site: Environment, loop: Loop) -> str:
    planner = Conversation("planner", prompts.PLANNER, site.tools)
    request = prompts.planner_request(episode.request, episode.scenario.task.spec.work_order)
    try:
        instruction = await loop.converse(planner, request)
        if not instruction.strip():
            raise RunEnded("no_work_order")
        report = await loop.converse(Conversation("worker", prompts.WORKER, site.tools), instruction)
    except RunEnded as early:
        # Words meant for a colleague are not an answer to the user.
        raise RunEnded(early.reason, error=early.error) from None
    return await loop.converse(planner, prompts.worker_report(report))
