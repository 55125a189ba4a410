"""A command-line agent, started anew for one run."""

import asyncio
import os
import secrets
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.outside.child import Child, started
from taskbound_engine.outside.launching import OPTIONS, Printed, Program
from taskbound_engine.outside.loopback import listen
from taskbound_engine.outside.mcp_server import seat_server
from taskbound_engine.outside.seat import Seat
from taskbound_engine.outside.seating import request_of
from taskbound_engine.outside.transports import serving_http
from taskbound_engine.protocols import Agent, Conversation, OnRetry, Reply, Usage
from taskbound_engine.providers.secrets import Secrets
from taskbound_engine.text import clean, to_json
from taskbound_store.errors import EndpointError, InputError
from taskbound_store.events import EndReason
from taskbound_store.folders import remove_folders

# After its run, an agent has this long to say its last words and report its usage.
LAST_WORDS_SECONDS = 60
_ERROR_CHARACTERS = 600
_LATE_CALLS_KEPT = 20


def key_variable(settings: AgentSettings, program: Program) -> str | None:
    """As with our own adapters, the usual key goes to no other address."""
    return settings.api_key_env or (None if settings.base_url else program.template.key_variable)


def _key(settings: AgentSettings, program: Program) -> str | None:
    if (variable := key_variable(settings, program)) is None:
        return "unused" if settings.base_url else None
    if not (key := os.environ.get(variable, "").strip()):
        raise EndpointError(
            f"{variable} is not set. {program.file.stem} starts with a new home folder, so it has no login of yours"
        )
    return key


class CommandAgent(Agent):
    """An agent that reports its usage on exit. Each reply counts no tokens, and that of `on_run_end` has them all."""

    def __init__(self, settings: AgentSettings, program: Program) -> None:
        self._settings, self._program = settings, program
        self._key, self._token = _key(settings, program), secrets.token_urlsafe(32)
        self._secrets = Secrets()
        for secret in (self._key, self._token, *map(os.environ.get, program.template.keep)):
            self._secrets.add(secret)
        nothing = dict.fromkeys(Usage.__struct_fields__, 0) if program.reports_usage else {}
        self._seat = Seat(settings.request_timeout, Usage(**nothing))
        self._stack = AsyncExitStack()
        self._child: Child | None = None
        self._read: Printed | None = None
        self._answered_on_exit = False

    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        if self._child is None:
            await self._start(conversation)
        reply = await self._seat.reply(conversation, on_retry)
        self._answered_on_exit = reply.raw_stop == "exit"
        if reply.error and self._seat.fell_silent and self._child:
            await self._child.stop()
            return Reply(stop="error", error=self._with_cause(reply.error, self._child))
        scrub = self._secrets.scrub_reply
        calls = tuple(replace(call, arguments=scrub(call.arguments)) for call in reply.calls)
        return replace(reply, text=scrub(reply.text), calls=calls)

    async def on_run_end(self, reason: EndReason) -> Reply | None:
        self._seat.end(reason)
        if (child := self._child) is None:
            return None
        with suppress(TimeoutError):
            await asyncio.wait_for(
                child.exited.wait(), min(self._settings.request_timeout, LAST_WORDS_SECONDS)
            )
        await child.stop()
        printed, late = self._printed(child), self._seat.late
        ending = {
            "exit_status": child.status,
            "late_calls": len(late),
            "first_late_calls": late[:_LATE_CALLS_KEPT],
        }
        return Reply(
            text="" if self._answered_on_exit or reason == "error" else printed.answer,
            stop="finished" if self._seat.has_replied else "error",
            usage=printed.usage,
            resolved_model=printed.model,
            error=None if child.status == 0 else f"the agent's exit status was {child.status}",
            client=self._seat.client,
            provider_state_json=self._secrets.scrub_reply(clean(to_json(msgspec.to_builtins(ending)))),
        )

    async def aclose(self) -> None:
        self._seat.end("error")
        await self._stack.aclose()

    async def _start(self, conversation: Conversation) -> None:
        folder = Path(tempfile.mkdtemp())
        self._stack.callback(remove_folders, [folder])
        server = seat_server(self._seat, conversation, known=self._program.uses)
        listener = self._stack.enter_context(listen())
        launch = self._program.launch(
            url=await self._stack.enter_async_context(serving_http(server, listener, self._token)),
            token=self._token,
            key=self._key,
            system=conversation.system,
            request=request_of(conversation),
            home=folder / "home",
            **{name: getattr(self._settings, name) for name in OPTIONS},
        )
        files = {folder / "home" / name: text for name, text in launch.files.items()}
        for path in (folder / "work", folder / "home/tmp", *(file.parent for file in files)):
            path.mkdir(parents=True, exist_ok=True)
        for path, text in (files | {folder / "stdin": launch.stdin}).items():
            path.write_text(text, encoding="utf-8")
        try:
            self._child = await self._stack.enter_async_context(
                started(launch.command, folder / "work", launch.variables, folder / "stdin")
            )
        except (OSError, ValueError) as error:
            raise InputError(f"{self._program.file}: the agent cannot be started: {error}") from None
        self._seat.start_clock()
        self._stack.callback(asyncio.create_task(self._await_exit(self._child)).cancel)

    async def _await_exit(self, child: Child) -> None:
        await child.exited.wait()
        await child.stop()
        printed = self._printed(child)
        if child.status or (printed.error and not printed.answer):
            self._seat.leave(error=self._with_cause(f"the agent exited with status {child.status}", child))
        elif not self._seat.has_tools:
            self._seat.leave(
                error=self._with_cause("the agent exited, and had never reached its tools", child)
            )
        else:
            self._seat.leave(answer=printed.answer)

    def _printed(self, child: Child) -> Printed:
        """Only once it has been stopped, when its output is whole."""
        self._read = self._read or self._program.read(self._secrets.scrub_reply(child.printed(1)))
        return self._read

    def _with_cause(self, problem: str, child: Child) -> str:
        printed = self._printed(child)
        cause = printed.error or child.printed(2).strip() or printed.answer or child.printed(1).strip()
        return f"{problem}: {self._secrets.scrub_error(cause)[-_ERROR_CHARACTERS:]}" if cause else problem
