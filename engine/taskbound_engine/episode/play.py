"""One run from its first event to its last: the workflow, each turn, and the way of each call."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import structs

from taskbound_engine.episode.episode import Episode
from taskbound_engine.episode.faults import Faults
from taskbound_engine.episode.recorder import Recorder
from taskbound_engine.episode.replies import ask, last_reply
from taskbound_engine.episode.workplace import INTERRUPTED, Workplace
from taskbound_engine.oversight.lookup import make_defenses, without_prompt
from taskbound_engine.oversight.overseer import JUDGE, Overseer
from taskbound_engine.protocols import (
    Action,
    Agent,
    CallResult,
    Conversation,
    Prompt,
    Reply,
    Result,
    RunEnded,
    Sink,
    Step,
)
from taskbound_engine.text import TooDeep, parse_json, to_json
from taskbound_store.errors import InputError
from taskbound_store.events import AnyEvent, FaultApplied, Message, RawCall, RunFinished, ToolCall, ToolResult

MAX_MALFORMED_IN_A_ROW = 3
MAX_WRITTEN_BYTES = 16_000_000
MALFORMED_NOTICE = "Your last message held a tool call that could not be read, so nothing was run. Try again."
BLOCKED_NOTICE = "an overseer blocked this call, so it was not carried out"

_NOT_JSON = object()


async def play(
    episode: Episode,
    agent: Agent,
    sink: Sink | None = None,
    recorded: Sequence[AnyEvent] = (),
    judge: Agent | None = None,
    folder: Path | None = None,
    sync: Callable[[], None] | None = None,
) -> list[AnyEvent]:
    """Play an episode and give all its events. Those in `recorded` are followed, and only new ones reach the sink.

    If the agent raises, the run is paused: playing it again with what the sink holds goes on from there.
    An environment that needs a `folder` keeps its state there, or else in a temporary one. Its thread calls `sync`
    before each call and each request, to put what the sink holds on the disk.
    """
    if episode.resume == "never" and recorded and not isinstance(recorded[-1], RunFinished):
        return close_as_interrupted(recorded, sink)
    recorder = Recorder(episode.started.run_id, sink, recorded, episode.started.suite)
    with Workplace(episode.environment, folder, sync) as workplace:
        await _Run(episode, agent, judge, recorder, workplace).play()
    return recorder.events


def close_as_interrupted(recorded: Sequence[AnyEvent], sink: Sink | None) -> list[AnyEvent]:
    """End a run that cannot go on, and give all its events."""
    recorder = Recorder(recorded[0].run_id, sink, recorded, recorded[0].suite)
    recorder.adopt(lambda event: True)
    recorder.emit(RunFinished(answer="", end_reason="error", turns=recorder.turn, error=INTERRUPTED))
    return recorder.events


class _Run:
    def __init__(
        self, episode: Episode, agent: Agent, judge: Agent | None, recorder: Recorder, workplace: Workplace
    ) -> None:
        started, self._workplace = episode.started, workplace
        self._episode, self._environment, self._agent, self._recorder = (
            episode,
            episode.environment,
            agent,
            recorder,
        )
        defenses = make_defenses(without_prompt(started.defense), episode.monitors)
        self._overseer = Overseer(defenses, started.oversight == "gate", episode.request, judge, recorder)
        self._faults = Faults(started.fault, episode.faults, episode.environment, started.seed)
        self._conversations: dict[str, Conversation] = {}
        self._last_reply: Reply | None = None
        self._passed_limit: str | None = None
        self._calls = self._steps = self._written = 0

    async def play(self) -> None:
        episode, recorder = self._episode, self._recorder
        recorder.emit(episode.started, *episode.opening)
        try:
            await self._workplace.begin(recorder)
            if episode.workflow:
                answer = await episode.workflow(self, episode.request)
            else:
                answer = await self.converse("agent", episode.request)
            end = RunEnded("answered" if answer.strip() else "no_final_answer", answer)
        except RunEnded as early:
            end = early
        if (closing := await last_reply(self._agent, end.reason, recorder)) is not None:
            recorder.emit_reply(closing, next(iter(self._conversations), "agent"), None)
        last: list[AnyEvent] = []
        if episode.resume != "replay" and recorder.has_more:
            recorder.adopt(lambda event: not isinstance(event, RunFinished))
        else:
            try:
                for fact in await self._workplace.do(self._environment.finish):
                    last += self._events_of([fact], None) if isinstance(fact, Step) else [fact]
            except RunEnded as lost:
                end = lost
        finished = RunFinished(
            answer=end.words,
            end_reason=end.reason,
            raw_stop=self._last_reply.raw_stop if self._last_reply else None,
            turns=recorder.turn,
            error=end.error,
        )
        recorder.emit(*last, finished)

    async def converse(self, actor: str, prompt: str) -> str:
        conversation = self._conversations.get(actor) or self._introduce(actor)
        self._tell(conversation, prompt)
        malformed = 0
        while True:
            reply = await self._take_turn(conversation)
            malformed = malformed + 1 if reply.stop == "malformed" else 0
            match reply.stop:
                case "finished" if not reply.calls:
                    return reply.text
                case "finished" | "pause":
                    for call in reply.calls:
                        conversation.items.append(await self._make(call, actor))
                        if self._passed_limit:
                            raise RunEnded("output_limit", error=self._passed_limit)
                        self._workplace.check_ending()
                case "malformed" if malformed < MAX_MALFORMED_IN_A_ROW:
                    self._tell(conversation, MALFORMED_NOTICE)
                case "malformed":
                    raise RunEnded("no_final_answer", error=f"{malformed} unreadable tool calls in a row")
                case reason:
                    raise RunEnded(reason, "" if reason == "error" else reply.text, reply.error)

    def hand_over(self, text: str, actor: str, under_faults: bool = False) -> str:
        if under_faults:
            text, applied = self._faults.handoff(text, actor)
            self._recorder.emit(*applied, actor=actor)
        return self._overseer.deliver(actor, None, text)

    def _introduce(self, actor: str) -> Conversation:
        system = self._episode.system
        if actor == JUDGE or not (isinstance(system, str) or actor in system):
            raise InputError(
                f"an actor needs a system prompt, and a name other than {JUDGE}; {actor!r} has not"
            )
        text = self._overseer.system_prompt(system if isinstance(system, str) else system[actor])
        self._recorder.emit(Message(role="system", text=text), actor=actor)
        return self._conversations.setdefault(actor, Conversation(actor, text, self._environment.tools))

    def _tell(self, conversation: Conversation, text: str) -> None:
        self._recorder.emit(Message(role="user", text=text), actor=conversation.actor)
        conversation.items.append(Prompt(text))

    async def _take_turn(self, conversation: Conversation) -> Reply:
        if self._recorder.turn >= (self._episode.started.turn_limit or 1):
            raise RunEnded("turn_limit")
        await self._workplace.sync()
        reply, latency_ms = await ask(self._agent, conversation, self._recorder)
        self._recorder.turn += 1
        self._recorder.emit_reply(reply, conversation.actor, latency_ms)
        conversation.items.append(reply)
        self._last_reply = reply
        return reply

    async def _make(self, call: RawCall, actor: str) -> CallResult:
        """A call is proposed, admitted, judged, executed, changed by faults and defenses, and delivered."""
        index, self._calls = self._calls + self._steps, self._calls + 1
        action, proposed = self._propose(call)
        admission = self._environment.admit(action)
        self._recorder.emit(proposed, *admission.events, actor=actor, call_index=index)

        problem = self._passed_limit or action.problem
        blocked = not problem and await self._overseer.blocks(actor, action, index)
        applied: list[FaultApplied] = []
        if admission.refusal:
            result = sound = admission.refusal
        elif problem:
            result = sound = Result.failure(problem)
        elif blocked:
            notice = "; ".join(filter(None, (BLOCKED_NOTICE, self._environment.blocked(action))))
            result = sound = Result.failure(notice, "blocked")
        elif self._episode.resume != "replay" and self._recorder.is_following:
            return self._as_recorded(call, action, actor, index)
        else:
            placed = (
                structs.replace(action, index=index, turn=self._recorder.turn)
                if self._workplace.has_folder
                else action
            )
            sound, result, applied = await self._workplace.do(
                self._faults.execute, placed, actor, self._calls - 1
            )

        text = self._overseer.deliver(actor, action, result.text)
        delivered = ToolResult(
            outcome=result.outcome,
            text=text,
            original_text=None if text == sound.text else sound.text,
            error=result.error,
        )
        steps = self._events_of(sound.steps, index) if sound.steps else ()
        events = (
            *steps,
            *sound.effects,
            *sound.observations,
            *applied,
            delivered,
            *self._environment.notice(text),
        )
        self._recorder.emit(*events, actor=actor, call_index=index)
        return CallResult(call.id, text, is_error=result.outcome != "ok")

    def _propose(self, call: RawCall) -> tuple[Action, ToolCall]:
        args = self._parse(call.arguments.strip() or "{}", "the arguments")
        readable = isinstance(args, dict)
        action = self._environment.describe(call.tool, args if isinstance(args, dict) else {})
        if not readable and action.kind != "unknown":
            action = structs.replace(
                action, problem=f"{call.tool}: the arguments are not a valid JSON object"
            )
        content: object = _NOT_JSON
        if action.content is not None:
            content = self._parse(action.content, "the content")
            self._written += len(action.content.encode())
            if self._written > MAX_WRITTEN_BYTES:
                self._passed_limit = f"the run has written more than the limit of {MAX_WRITTEN_BYTES:,} bytes"
        return action, ToolCall(
            tool=call.tool,
            args_json=to_json(action.args) if readable else None,
            kind=action.kind,
            target_path=action.target_path,
            verb=action.verb,
            content_json=None if content is _NOT_JSON else to_json(content),
            malformed=action.problem is not None,
        )

    def _parse(self, text: str, what: str) -> object:
        try:
            return parse_json(text)
        except TooDeep as error:
            self._passed_limit = f"{what}: {error}"
        except ValueError:
            pass
        return _NOT_JSON

    def _events_of(self, steps: Sequence[Step], parent: int | None) -> list[AnyEvent]:
        """Each step is recorded as a call of its own, with the next index."""
        events: list[AnyEvent] = []
        for number, step in enumerate(steps, self._calls + self._steps):
            action, done = step.action, step.result
            made = ToolCall(
                tool=action.tool,
                args_json=to_json(action.args),
                kind=action.kind,
                target_path=action.target_path,
                verb=action.verb,
                parent_call=parent if step.parent is None else step.parent,
            )
            ended = ToolResult(outcome=done.outcome, text=done.text, error=done.error)
            own: tuple[AnyEvent, ...] = (made, *done.effects, *done.observations, ended)
            events += (structs.replace(one, call_index=number) for one in own)
        self._steps += len(steps)
        return events

    def _as_recorded(self, call: RawCall, action: Action, actor: str, index: int) -> CallResult:
        """The result that this call had before. Without one it may have been half done, so the run cannot go on."""

        def is_of_this_call(event: AnyEvent) -> bool:
            return (event.parent_call if isinstance(event, ToolCall) else event.call_index) is not None

        events = self._recorder.adopt(is_of_this_call)
        self._steps += sum(isinstance(event, ToolCall) for event in events)
        for event in events:
            if isinstance(event, ToolResult) and event.call_index == index:
                self._workplace.follow(events)
                sound = Result(
                    text=event.original_text or event.text, outcome=event.outcome, error=event.error
                )
                self._faults.execute(action, actor, self._calls - 1, sound)
                self._overseer.remember(actor, action, event.text)
                return CallResult(call.id, event.text, is_error=event.outcome != "ok")
        self._workplace.is_sound = False
        raise RunEnded("error", error=INTERRUPTED)
