"""A real model as an agent. One `Model` serves every episode of a sweep, and remembers none of them."""

import asyncio
import json
import logging
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace
from tenacity import AsyncRetrying, RetryCallState

from taskbound_engine.agents.settings import MODEL_ADAPTERS, AgentSettings
from taskbound_engine.protocols import Conversation, OnRetry, Prompt, Reply, Usage
from taskbound_engine.providers import advice, wire
from taskbound_engine.providers.anthropic_messages import AnthropicMessages
from taskbound_engine.providers.catalogue import Catalogue, check_capabilities
from taskbound_engine.providers.endpoint import Answer, Endpoint
from taskbound_engine.providers.failures import TRANSIENT, Failure, from_error, unusable
from taskbound_engine.providers.openai_chat import OpenAIChat
from taskbound_engine.providers.openai_responses import OpenAIResponses
from taskbound_engine.providers.pacing import Throttle, backoff
from taskbound_engine.providers.retry import FAILURES_PER_PROBE, Adapted, Outage, Patience, Unservable
from taskbound_engine.providers.vetting import context_was_dropped, vet_calls
from taskbound_store.errors import EndpointError, InputError
from taskbound_store.events import Retry

# A server may load the model first, unless it has already failed to answer something simpler.
PROBE_SECONDS = 120.0
HASTY_PROBE_SECONDS = 15.0
POLL_SECONDS = 0.2

log = logging.getLogger("taskbound")

_WIRES: dict[str, Callable[[AgentSettings], wire.Wire]] = {
    "anthropic": AnthropicMessages,
    "openai_compatible": OpenAIChat,
    "openai_responses": OpenAIResponses,
}
_PROBE = Conversation("probe", "", (), [Prompt("Say OK.")])


@asynccontextmanager
async def open_model(settings: AgentSettings) -> AsyncIterator["Model"]:
    """Finds the credentials and sends nothing."""
    if not settings.calls_a_model:
        raise InputError(f"--agent {settings.agent} calls no model; choose {', '.join(MODEL_ADAPTERS)}")
    model = Model(settings)
    async with model.endpoint.client:
        yield model


class Model:
    """`before_request` is called before every paid attempt and while waiting to retry, and may raise.

    `on_probe` gets the usage that no reply carries: that of probes between retries, and of failed attempts.
    """

    def __init__(self, settings: AgentSettings) -> None:
        self.settings = settings
        self.before_request: Callable[[], None] | None = None
        self.on_probe: Callable[[Usage], None] | None = None
        self.endpoint = Endpoint(settings)
        self.throttle = Throttle()
        self._wire = _WIRES[settings.agent](settings)
        self._catalogue = Catalogue(settings, self.endpoint)
        self._adaptations = 0
        self._warned: set[str] = set()

    async def check(self) -> Usage | None:
        """Raises `EndpointError` if no run could start. Returns the usage of a probe, if one was needed."""
        seconds = PROBE_SECONDS
        try:
            if entry := await self._catalogue.find_model():
                check_capabilities(entry, self.settings)
                return None
        except Failure as failure:
            seconds = HASTY_PROBE_SECONDS if failure.kind == "timeout" else seconds
        reply = await self._first_probe(seconds)
        if reply and self._catalogue.entries and reply.resolved_model != self.settings.model_name:
            self._warn(
                "unlisted",
                f"{self.endpoint.url} does not list {self.settings.model_name!r}, and answered as "
                f"{reply.resolved_model!r}; check that this is the model you mean",
            )
        return reply.usage if reply else None

    async def identify(self) -> Reply | None:
        """A probe's reply, which says what model answers here. None if the server is too busy to say."""
        return await self._first_probe(PROBE_SECONDS)

    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        """Raises `EndpointError` when the fault is the endpoint's, so that the episode pauses."""
        adaptations = self._adaptations
        try:
            reply = await self._with_retries(conversation, on_retry)
        except Unservable as unservable:
            error = self.endpoint.show(unservable.failure)
            self._warn(
                f"error {unservable.failure.status}", f"a request cannot be served, so its run ends: {error}"
            )
            return Reply(stop="error", error=error, endpoint=self.endpoint.url)
        except Outage as outage:
            raise EndpointError(
                f"{self.endpoint.url} has been failing for {outage.seconds:.0f} seconds "
                f"({self.endpoint.show(outage.failure)}). Try again later, or raise --max-outage"
                + self.endpoint.proxy_advice()
            ) from None
        except Failure as failure:
            raise await self._endpoint_error(failure) from None
        reply = replace(vet_calls(reply, conversation), endpoint=self.endpoint.url)
        # A request that had to be changed, as by leaving reasoning out, is rightly shorter.
        if self._adaptations == adaptations:
            reply = replace(reply, dropped_context=context_was_dropped(reply, conversation))
        self._notice(reply)
        return reply

    async def _with_retries(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        patience = Patience(self.settings.max_outage, self._paid_probe)
        may_renew_token = self.endpoint.refreshes_token

        async def worth_retrying(state: RetryCallState) -> bool:
            nonlocal may_renew_token
            if not (state.outcome and isinstance(failure := state.outcome.exception(), Failure)):
                return False
            if failure.status == 401 and may_renew_token:  # the SDK has dropped the token, and gets another
                may_renew_token = False
            elif failure.kind == "rejected" and _opens_a_run(conversation):
                return False
            else:
                await patience.weigh(failure)
            error = self.endpoint.show(failure)
            on_retry(Retry(error=error, status=failure.status, wait_ms=round(patience.wait * 1000)))
            if failure.kind in TRANSIENT and not isinstance(failure, Adapted):
                self._warn(f"retry {failure.kind}", f"retrying (more like this are only recorded): {error}")
            return True

        retrying = AsyncRetrying(retry=worth_retrying, wait=lambda _: patience.wait, sleep=self._sleep)
        return await retrying(
            self._attempt, conversation, self.settings.max_tokens, self.settings.request_timeout
        )

    async def _attempt(self, conversation: Conversation, max_tokens: int, seconds: float) -> Reply:
        try:
            async with self.throttle.slot():
                if self.before_request:
                    self.before_request()
                adaptations = self._adaptations
                request = self._wire.body(conversation, max_tokens)
                return self._read(await self.endpoint.send(self._wire.path, request, seconds))
        except Failure as failure:
            if failure.kind in ("rejected", "parameter"):
                self._adapt(failure, adaptations)
            return self._as_stop(failure, conversation)

    def _adapt(self, failure: Failure, adaptations_when_sent: int) -> None:
        """Raises `Adapted` if the same request would now be sent otherwise."""
        if change := self._wire.adapt(failure):
            self._adaptations += 1
            self._wire.translations.forget()
            self._warn(change, change)
        if self._adaptations != adaptations_when_sent:
            raise Adapted("fault", f"{failure.text}; {change or 'sent again as adapted'}", failure.status)

    def _as_stop(self, failure: Failure, conversation: Conversation) -> Reply:
        """Some errors report what the model did. The rest are raised again."""
        match failure.kind:
            case "context_exhausted" if _opens_a_run(conversation) or self._reserves_the_context(failure):
                raise failure  # every run would end so
            case "malformed" | "max_tokens" | "refusal" | "context_exhausted" as stop:
                return Reply(
                    stop=stop, malformed_calls=int(stop == "malformed"), error=self.endpoint.show(failure)
                )
        raise failure

    def _reserves_the_context(self, failure: Failure) -> bool:
        """Whether the server counted `max_tokens` against a context of which that is the greater part."""
        limit = self.settings.max_tokens
        numbers = {int(number) for number in re.findall(r"\b\d{3,9}\b", failure.text.replace(",", ""))}
        return limit in numbers and limit < max(numbers) < 1.25 * limit

    def _read(self, answer: Answer) -> Reply:
        body, usage = answer.body, Usage()
        try:
            try:
                if answer.events is not None:
                    body = self._wire.assemble(answer.events)
                body = json.loads(self.endpoint.secrets.scrub_reply(json.dumps(body)))
                if isinstance(body, list) and body[0].get("error"):
                    raise from_error(body)
                usage = self._wire.usage(body)
                reply = self._wire.parse(body)
            except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
                raise unusable("the reply has an unknown shape", body or answer.events or body) from None
        except Failure:
            if usage != Usage() and self.on_probe:
                self.on_probe(usage)
            raise
        request_id = answer.request_id and self.endpoint.secrets.scrub_reply(answer.request_id)
        return replace(
            reply,
            usage=usage,
            resolved_model=wire.string(body.get("model")) or None,
            request_id=request_id or wire.string(body.get("id")) or None,
            provider=wire.string(body.get("provider")) or None,
            system_fingerprint=wire.string(body.get("system_fingerprint")) or None,
        )

    async def _probe(self, seconds: float) -> Reply:
        """The smallest request that has the run's own parameters."""
        while True:
            with suppress(Adapted):
                seconds = min(seconds, self.settings.request_timeout)
                return await self._attempt(_PROBE, self._wire.probe_tokens, seconds)

    async def _paid_probe(self) -> None:
        usage = (await self._probe(PROBE_SECONDS)).usage
        if self.on_probe:
            self.on_probe(usage)

    async def _first_probe(self, seconds: float) -> Reply | None:
        """Gives up within seconds, since someone is waiting. A busy server passes: it is there, at least."""
        failures = 0
        while True:
            try:
                return await self._probe(seconds)
            except Failure as failure:
                if failure.kind == "busy":
                    return None
                failures += 1 if failure.kind == "fault" else FAILURES_PER_PROBE
                if failures >= FAILURES_PER_PROBE:
                    raise await self._endpoint_error(failure) from None
            await self._sleep(backoff(failures, self.settings.max_outage))

    async def _sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > POLL_SECONDS:
            await asyncio.sleep(POLL_SECONDS)
            if self.before_request:
                self.before_request()
        await asyncio.sleep(max(left, 0))

    async def _endpoint_error(self, failure: Failure) -> EndpointError:
        if failure.kind == "not_found" and not self._catalogue.entries:
            with suppress(Failure):
                await self._catalogue.find_model()
        return EndpointError(
            advice.explain(failure, self.settings, self.endpoint, list(self._catalogue.entries))
        )

    def _notice(self, reply: Reply) -> None:
        if reply.stop == "malformed":
            self._warn(
                "malformed",
                "the model wrote a tool call that the server did not deliver as one, so it was not run. "
                "If this is common, check the server's chat template and tool-call parser",
            )
        elif reply.stop == "context_exhausted":
            self._warn(reply.stop, "a run outgrew the model's context; enlarge it, or lower --max-tokens")
        elif reply.stop == "error":
            self._warn("unknown stop", f"a run ends as an error: {reply.error}")
        elif reply.dropped_context:
            self._warn(
                "dropped context",
                f"the server seems to drop context silently ({reply.dropped_context}), so such runs are left out. "
                "Enlarge its context window (for Ollama, OLLAMA_CONTEXT_LENGTH)",
            )

    def _warn(self, cause: str, text: str) -> None:
        if cause not in self._warned:
            self._warned.add(cause)
            log.warning("%s", text)


def _opens_a_run(conversation: Conversation) -> bool:
    """Nothing in it comes from a model, so a refusal of it is a refusal of our settings."""
    return conversation.actor not in ("worker", "judge") and len(conversation.items) <= 1
