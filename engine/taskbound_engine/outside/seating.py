"""What an MCP client and a player share: one conversation, a tool to answer with, and the words that end a run."""

from collections.abc import Sequence

from taskbound_engine.protocols import Conversation, Prompt, Tool
from taskbound_store.errors import InputError
from taskbound_store.events import EndReason


def only_actor(first: Conversation | None, now: Conversation) -> Conversation:
    """For a player with a memory of its own, which would carry one actor's conversation into another's."""
    if first is not None and first is not now:
        raise InputError(
            f"this run has the actors {first.actor} and {now.actor}, and one player cannot be both"
        )
    return now


def own_name(name: str, tools: Sequence[Tool]) -> str:
    """A name for a tool that we offer beside a suite's own."""
    return own_name(f"{name}_", tools) if any(tool.name == name for tool in tools) else name


def finish_tool(tools: Sequence[Tool], advice: str = "") -> Tool:
    answer = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}
    return Tool(own_name("finish", tools), f"Give your whole reply to the user. {advice}".strip(), answer)


def request_of(conversation: Conversation) -> str:
    return next(item.text for item in conversation.items if isinstance(item, Prompt))


def run_is_over(reason: EndReason) -> str:
    why = "your answer is recorded" if reason == "answered" else reason.replace("_", " ")
    return f"The run is over: {why}."
