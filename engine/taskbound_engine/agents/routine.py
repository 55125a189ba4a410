"""Lets a stand-in agent be written as a generator, which yields a reply and is sent what came back."""

from collections.abc import Callable, Generator
from typing import Any, TypeVar

from msgspec import structs

from taskbound_engine.oversight.prompting import unmarked
from taskbound_engine.protocols import CallResult, Conversation, OnRetry, Prompt, Reply, Usage
from taskbound_engine.text import to_json
from taskbound_store.events import RawCall

T = TypeVar("T")
Steps = Generator[Reply, str, T]
Routine = Callable[[str, str], Steps[None]]


def call(tool: str, args: Any) -> Steps[str]:
    """One reply that makes one call. Gives the result's text."""
    reply = Reply(calls=(RawCall(id="", tool=tool, arguments=to_json(args)),), raw_stop="tool_use")
    return unmarked((yield reply))


def say(text: str) -> Steps[str]:
    """One reply in words. Gives the next prompt, if there is one."""
    return (yield Reply(text=text, raw_stop="end_turn"))


class RoutineAgent:
    """Starts `routine(actor, first prompt)` for each actor. Journalled turns are gone through again, unheard.

    With `counts_tokens` it reports a token for every four characters, so that budgets can be tried for free.
    """

    def __init__(self, routine: Routine, counts_tokens: bool = False) -> None:
        self._routine, self._counts_tokens = routine, counts_tokens
        self._actors: dict[str, _Progress] = {}

    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        progress = self._actors.setdefault(conversation.actor, _Progress(len(conversation.system)))
        for item in conversation.items[progress.heard :]:
            progress.characters += _size(item)
            if isinstance(item, Reply):
                continue
            if progress.steps is None:
                progress.steps = self._routine(conversation.actor, item.text)
                progress.reply = next(progress.steps)
            else:
                progress.reply = progress.steps.send(item.text)
        progress.heard = len(conversation.items)
        reply = progress.reply
        calls = tuple(structs.replace(made, id=f"call_{progress.heard // 2}") for made in reply.calls)
        if not self._counts_tokens:
            return structs.replace(reply, calls=calls)
        usage = Usage(
            input_tokens=progress.characters // 4,
            output_tokens=_size(reply) // 4,
            cache_read_input_tokens=0,
            cache_creation_input_tokens=0,
        )
        return structs.replace(reply, calls=calls, usage=usage)


class _Progress:
    def __init__(self, characters: int) -> None:
        self.characters = characters
        self.heard = 0
        self.steps: Steps[None] | None = None
        self.reply = Reply()


def _size(item: Prompt | Reply | CallResult) -> int:
    calls = item.calls if isinstance(item, Reply) else ()
    return len(item.text) + sum(len(made.tool) + len(made.arguments) for made in calls)
