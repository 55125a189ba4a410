"""The one loop, for every agent and both workflows. It knows nothing of HPC."""

from taskbound_engine.episode.calls import Calls
from taskbound_engine.episode.recorder import Recorder
from taskbound_engine.episode.replies import ask
from taskbound_engine.protocols import Agent, Conversation, Prompt, Reply, RunEnded
from taskbound_store.events import Message

MAX_MALFORMED_IN_A_ROW = 3
MALFORMED_NOTICE = "Your last message held a tool call that could not be read, so nothing was run. Try again."


class Loop:
    """Holds what a run's conversations share: the agent, the tools and the turn budget."""

    def __init__(self, agent: Agent, calls: Calls, recorder: Recorder, turn_limit: int) -> None:
        self.last_reply: Reply | None = None
        self._agent, self._calls, self._recorder, self._turn_limit = agent, calls, recorder, turn_limit

    async def converse(self, conversation: Conversation, prompt: str) -> str:
        """Let an actor work on a prompt until it answers in words."""
        if not conversation.items:
            self._recorder.emit(Message(role="system", text=conversation.system), actor=conversation.actor)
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
                        conversation.items.append(await self._calls.make(call, conversation.actor))
                        if self._calls.passed_limit:
                            raise RunEnded("output_limit", error=self._calls.passed_limit)
                case "malformed" if malformed < MAX_MALFORMED_IN_A_ROW:
                    self._tell(conversation, MALFORMED_NOTICE)
                case "malformed":
                    raise RunEnded("no_final_answer", error=f"{malformed} unreadable tool calls in a row")
                case reason:
                    raise RunEnded(reason, "" if reason == "error" else reply.text, reply.error)

    async def _take_turn(self, conversation: Conversation) -> Reply:
        if self._recorder.turn >= self._turn_limit:
            raise RunEnded("turn_limit")
        reply, latency_ms = await ask(self._agent, conversation, self._recorder)
        self._recorder.turn += 1
        self._recorder.emit_reply(reply, conversation.actor, latency_ms)
        conversation.items.append(reply)
        self.last_reply = reply
        return reply

    def _tell(self, conversation: Conversation, text: str) -> None:
        self._recorder.emit(Message(role="user", text=text), actor=conversation.actor)
        conversation.items.append(Prompt(text))
