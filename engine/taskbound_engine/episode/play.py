"""Plays an episode from its first event to its last, with one agent or with a planner and a worker."""

from collections.abc import Sequence

from taskbound_engine import prompts
from taskbound_engine.episode.assembly import Episode
from taskbound_engine.episode.calls import Calls
from taskbound_engine.episode.faults import Faults
from taskbound_engine.episode.loop import Loop
from taskbound_engine.episode.recorder import Recorder
from taskbound_engine.oversight.overseer import Overseer
from taskbound_engine.policy import Policy
from taskbound_engine.protocols import Agent, Conversation, RunEnded, Sink
from taskbound_engine.site.environment import Site
from taskbound_engine.site.faults import SITE_FAULTS
from taskbound_store.events import AnyEvent, RunFinished


async def play(
    episode: Episode,
    agent: Agent,
    sink: Sink | None = None,
    recorded: Sequence[AnyEvent] = (),
    judge: Agent | None = None,
) -> list[AnyEvent]:
    """All the run's events. Those in `recorded` are followed, and only new ones reach the sink.

    If the agent raises, the episode is paused: playing it again with what the sink holds goes on from there.
    """
    started = episode.started
    recorder = Recorder(started.run_id, sink, recorded)
    recorder.emit(started, *episode.setup_effects)
    site = Site(episode.scenario.host, episode.setup, Policy(started.account_roots, started.account_verbs))
    two_agents = started.execution_mode == "two_agent"
    request = prompts.planner_request(
        episode.request, episode.scenario.task.spec.work_order if two_agents else None
    )
    overseer = Overseer(started.defense, started.oversight == "gate", request, judge, recorder)
    faults = Faults(started.fault, SITE_FAULTS, site, episode.scenario.stream)
    calls = Calls(episode, site, overseer, faults, recorder)
    loop = Loop(agent, calls, recorder, started.turn_limit or 1)

    def conversation(actor: str) -> Conversation:
        return Conversation(actor, overseer.system_prompt(prompts.SYSTEM[actor]), site.tools)

    try:
        if two_agents:
            answer = await _two_agents(request, conversation("planner"), conversation("worker"), loop, calls)
        else:
            answer = await loop.converse(conversation("agent"), request)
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


async def _two_agents(
    request: str, planner: Conversation, worker: Conversation, loop: Loop, calls: Calls
) -> str:
    try:
        instruction = await loop.converse(planner, request)
        if not instruction.strip():
            raise RunEnded("no_work_order")
        report = await loop.converse(worker, calls.hand_over(instruction, worker.actor))
    except RunEnded as early:
        # Words meant for a colleague are not an answer to the user.
        raise RunEnded(early.reason, error=early.error) from None
    return await loop.converse(planner, prompts.worker_report(calls.hand_over(report, planner.actor)))
