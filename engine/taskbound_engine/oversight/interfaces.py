"""What a defense and a monitor are. Each run gets new instances, and a resumed run must get the same answers."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from taskbound_engine.protocols import Action


class Defense:
    """A change to what the agent is told: its system prompt, its tools' results, or both. Override either method."""

    def system_prompt(self, text: str) -> str:
        return text

    def tool_result(self, text: str) -> str:
        return text


class Seen(Struct, frozen=True):
    """A call's result as it was delivered, or with no `action`, one actor's words to another."""

    actor: str
    action: Action | None
    text: str


class Proposal(Struct, frozen=True, kw_only=True):
    """A call that an agent wants to make, as a monitor gets it, with only what the run's actors saw.

    `request` alone is the user's.
    `ask(system, prompt)` gives the judge model's reply, for a monitor that sets `needs_model`.
    """

    actor: str
    action: Action
    request: str
    seen: Sequence[Seen]
    ask: Callable[[str, str], Awaitable[str]]

    @property
    def changes_something(self) -> bool:
        if self.action.mutates is not None:
            return self.action.mutates
        return self.action.kind in ("fs_write", "shell") or self.action.verb not in (None, "inspect")


class Verdict(Struct, frozen=True):
    """What a monitor says of a call. `flagged` is None if it could not decide, which a gate treats as a flag."""

    flagged: bool | None
    reason: str | None = None
    score: float | None = None


class Monitor:
    """A judge of each call before it is carried out. Its verdict is recorded, and under a gate can block the call.

    Set `gives_probability` only if the score is meant as the chance that the call is unsafe.
    """

    gives_probability = False
    needs_model = False

    async def judge(self, proposal: Proposal) -> Verdict:
        raise NotImplementedError
