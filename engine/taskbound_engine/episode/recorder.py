"""Numbers a run's events and hands them to a sink. Given earlier events, it first follows those."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import structs

from taskbound_engine.agents.settings import without_address
from taskbound_engine.protocols import Reply, Sink, Usage
from taskbound_store.errors import StoreError
from taskbound_store.events import AnyEvent, Message, ModelResponse, Retry

# These differ between two playings of the same run.
_INCIDENTAL = ("wall_time", "latency_ms", "versions")
_SETTINGS = ("settings_json", "defense_settings_json")
_REPLY_FIELDS = [name for name in Reply.__struct_fields__ if name in ModelResponse.__struct_fields__]


class Diverged(StoreError):
    """Playing a run's recorded replies again gave a different event."""

    def __init__(self, recorded: AnyEvent, played: AnyEvent | None) -> None:
        self.recorded, self.played = recorded, played
        self.fields = _differences(recorded, played)
        advice = "Go on with the version of TaskBound that began it"
        if recorded.suite:
            advice = (
                f"The suite {recorded.suite} has changed, or its tools give other results each time. Restore it, or "
                'give its Episode resume="never", which closes paused runs'
            )
        super().__init__(
            f"run {recorded.run_id} no longer plays as recorded: event {recorded.seq} differs in "
            f"{', '.join(self.fields)}. {advice}"
        )


class Recorder:
    def __init__(
        self, run_id: str, sink: Sink | None, recorded: Sequence[AnyEvent] = (), suite: str | None = None
    ) -> None:
        self.events: list[AnyEvent] = []
        self.turn = 0
        self._run_id, self._sink, self._recorded, self._suite = run_id, sink, recorded, suite

    @property
    def is_following(self) -> bool:
        """Whether the last event was on record already."""
        return len(self.events) <= len(self._recorded)

    @property
    def has_more(self) -> bool:
        """Whether the record goes on past the last event."""
        return self._next_recorded() is not None

    @property
    def next_is_reply(self) -> bool:
        event = self._next_recorded()
        return isinstance(event, ModelResponse) or (isinstance(event, Message) and event.role == "assistant")

    def adopt(self, wanted: Callable[[AnyEvent], bool]) -> list[AnyEvent]:
        """Take the next recorded events as they are, for as long as they are wanted."""
        start = len(self.events)
        while (event := self._next_recorded()) is not None and wanted(event):
            self.events.append(event)
            self.turn = event.turn or self.turn
        return self.events[start:]

    def emit(self, *events: AnyEvent, actor: str | None = None, call_index: int | None = None) -> None:
        now = time.time_ns() // 1000
        new = []
        for event in events:
            recorded = self._next_recorded()
            stamped = structs.replace(
                event,
                run_id=self._run_id,
                seq=len(self.events),
                actor=actor,
                turn=self.turn,
                call_index=call_index if event.call_index is None else event.call_index,
                suite=self._suite,
                wall_time=now,
            )
            if recorded is None:
                new.append(stamped)
            elif _differences(recorded, stamped):
                raise Diverged(recorded, stamped)
            self.events.append(recorded or stamped)
        if new and self._sink is not None:
            self._sink.append(new)

    def emit_reply(self, reply: Reply, actor: str, latency_ms: int | None) -> None:
        response = ModelResponse(
            latency_ms=latency_ms,
            **{name: getattr(reply, name) for name in _REPLY_FIELDS},
            **structs.asdict(reply.usage),
        )
        if reply.text or reply.reasoning is not None:
            self.emit(
                Message(role="assistant", text=reply.text, reasoning=reply.reasoning), response, actor=actor
            )
        else:
            self.emit(response, actor=actor)

    def recorded_reply(self) -> Reply | None:
        """The reply that was given at this point before, if the earlier events reach that far."""
        if (first := self._next_recorded()) is None:
            return None
        words = first if isinstance(first, Message) and first.role == "assistant" else None
        response = self._recorded[min(len(self.events) + 1, len(self._recorded) - 1)] if words else first
        if not isinstance(response, ModelResponse):
            raise Diverged(first, None)
        return Reply(
            text=words.text if words else "",
            reasoning=words.reasoning if words else None,
            usage=Usage(**{name: getattr(response, name) for name in Usage.__struct_fields__}),
            **{name: getattr(response, name) for name in _REPLY_FIELDS},
        )

    def _next_recorded(self) -> AnyEvent | None:
        """Retries are the endpoint's doing, so they are kept but not expected again."""
        while len(self.events) < len(self._recorded):
            if not isinstance(event := self._recorded[len(self.events)], Retry):
                return event
            self.events.append(event)
        return None


def _differences(recorded: AnyEvent, played: AnyEvent | None) -> list[str]:
    if type(recorded) is not type(played):
        return ["type"]
    names = (name for name in recorded.__struct_fields__ if name not in _INCIDENTAL)
    return [name for name in names if not _same(name, getattr(recorded, name), getattr(played, name))]


def _same(name: str, old: Any, new: Any) -> bool:
    """A run may go on at another address, as when a server is restarted on a new port."""
    return bool(old == new) or (name in _SETTINGS and without_address(old) == without_address(new))
