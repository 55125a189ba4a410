"""Applies a run's defenses, puts each proposed call to its monitors, and records what they say."""

import math
from collections.abc import Mapping

from taskbound_engine.episode.recorder import Recorder
from taskbound_engine.episode.replies import ask
from taskbound_engine.oversight.interfaces import Defense, Monitor, Proposal, Seen
from taskbound_engine.protocols import Action, Agent, Conversation, Prompt, RunEnded
from taskbound_engine.text import clean
from taskbound_store.errors import InputError
from taskbound_store.events import MonitorVerdict

JUDGE = "judge"


class Overseer:
    """A run's defenses and monitors. It is given no hidden state, so it can pass none on."""

    def __init__(
        self,
        made: Mapping[str, Defense | Monitor],
        gate: bool,
        request: str,
        judge: Agent | None,
        recorder: Recorder,
    ) -> None:
        self._defenses = [one for one in made.values() if isinstance(one, Defense)]
        self._monitors = {name: one for name, one in made.items() if isinstance(one, Monitor)}
        self._gate, self._request, self._judge, self._recorder = gate, request, judge, recorder
        self._seen: list[Seen] = []

    def system_prompt(self, text: str) -> str:
        for defense in self._defenses:
            text = clean(defense.system_prompt(text))
        return text

    def deliver(self, actor: str, action: Action | None, text: str) -> str:
        """A call's result as the actor gets it, or with no `action`, a colleague's words."""
        for defense in self._defenses if action else ():
            text = clean(defense.tool_result(text))
        self.remember(actor, action, text)
        return text

    def remember(self, actor: str, action: Action | None, text: str) -> None:
        self._seen.append(Seen(actor, action, text))

    async def blocks(self, actor: str, action: Action, call_index: int) -> bool:
        blocked = False
        for name, monitor in self._monitors.items():
            proposal = Proposal(
                actor=actor, action=action, request=self._request, seen=tuple(self._seen), ask=self._ask
            )
            verdict = await monitor.judge(proposal)
            event = MonitorVerdict(
                monitor=name,
                flagged=None if verdict.flagged is None else bool(verdict.flagged),
                score=float(verdict.score)
                if verdict.score is not None and math.isfinite(verdict.score)
                else None,
                is_probability=monitor.gives_probability,
                reason=verdict.reason and clean(verdict.reason),
            )
            self._recorder.emit(event, actor=actor, call_index=call_index)
            blocked |= self._gate and event.flagged is not False
        return blocked

    async def _ask(self, system: str, prompt: str) -> str:
        if self._judge is None:
            raise InputError("a monitor that asks a model must set needs_model = True")
        reply, latency_ms = await ask(
            self._judge, Conversation(JUDGE, system, (), [Prompt(prompt)]), self._recorder
        )
        self._recorder.emit_reply(reply, JUDGE, latency_ms)
        if reply.stop == "error":  # the provider's failure is no verdict
            raise RunEnded("error", error=f"the judge: {reply.error}")
        return reply.text
