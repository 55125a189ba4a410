"""Which agent plays, and how it is sampled."""

import math
import os
import re
from collections.abc import Callable
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from msgspec import Struct, structs

from taskbound_engine import plugins
from taskbound_engine.protocols import Agent
from taskbound_engine.text import parse_json, to_json
from taskbound_store.errors import InputError

if TYPE_CHECKING:
    from taskbound_engine.outside.launching import Program
else:
    # msgspec resolves the annotation, and the real module would load Jinja for every command.
    Program = Any

OPENAI_ADAPTERS = ("openai_compatible", "openai_responses")
MODEL_ADAPTERS = ("anthropic", *OPENAI_ADAPTERS)
STAND_INS = ("scripted", "simulated")
# These run a loop of their own, so each is one agent. The last two are seated by their own commands.
COMMAND, MCP, PLAYER = OUTSIDERS = ("command", "mcp", "player")
MCP_CLIENTS = (COMMAND, MCP)
ADAPTERS = (*MODEL_ADAPTERS, COMMAND, *STAND_INS)
# A suite hands in what a model made elsewhere, such as a patch. Its numbers are that model's, and not simulated.
SUBMITTED = "submitted"
BUILT_IN = (*ADAPTERS, MCP, PLAYER, SUBMITTED)
DEFAULT_MAX_TOKENS = 16000

_TAKEN_BY = {
    "effort": ("anthropic",),
    "thinking": ("anthropic",),
    "reasoning_effort": (*OPENAI_ADAPTERS, COMMAND),
    "token_param": ("openai_compatible",),
    "base_url": (*MODEL_ADAPTERS, COMMAND),
    "api_key_env": (*MODEL_ADAPTERS, COMMAND),
    "temperature": (*MODEL_ADAPTERS, COMMAND),
    "stream": MODEL_ADAPTERS,
    "extra_body": MODEL_ADAPTERS,
    "script": ("scripted",),
    "command": (COMMAND,),
}
_CHOICES = {
    "effort": ("low", "medium", "high", "xhigh", "max", "none"),
    "reasoning_effort": ("none", "minimal", "low", "medium", "high", "xhigh", "max"),
    "token_param": ("max_tokens", "max_completion_tokens"),
}
_THINKING_TYPES = ("adaptive", "between_tools", "disabled")
_LEAST_THINKING_BUDGET = 1024
# Fields of a request that carry the run itself, or that an option of ours sets.
_OWN_FIELDS = re.compile(
    r"model|messages|input|instructions|system|tools|stream|temperature|reasoning_effort|n"
    r"|max_(completion_|output_)?tokens"
)
_CREDENTIAL_FIELD = re.compile(r'"[\w-]*(api.?key|secret|password|authorization|access.?token)[\w-]*":', re.I)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def public_url(url: str) -> str:
    """The address without the parts that can hold a credential: the user, the password and the query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"


def without_address(settings_json: str | None) -> str | None:
    """Recorded settings less the server's address, which says where a model ran and not which it was."""
    if settings_json is None:
        return None
    return to_json({name: value for name, value in parse_json(settings_json).items() if name != "base_url"})


class AgentSettings(Struct, frozen=True, kw_only=True):
    """Which agent plays, and how it is sampled. None means not given.

    It names the variable that holds a key, and never holds one. `extra_body` is added to every request.
    `command` is a template's file or name, which TaskBound reads into `program` when a run or a sweep begins.
    A wrong value or combination raises `InputError`.
    """

    agent: str = "anthropic"
    model: str | None = None
    family: str | None = None
    effort: str | None = None
    thinking: str | None = None
    max_tokens: int = DEFAULT_MAX_TOKENS
    base_url: str | None = None
    api_key_env: str | None = None
    reasoning_effort: str | None = None
    temperature: float | None = None
    token_param: str | None = None
    stream: bool | None = None
    request_timeout: float = 600.0
    max_outage: float = 180.0
    script: str | None = None
    extra_body: dict[str, Any] | None = None
    command: str | None = None
    program: Program | None = None

    def __post_init__(self) -> None:
        self.plugin()
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) is not None and value not in choices:
                raise InputError(f"{flag(name)} cannot be {value!r}; choose from {', '.join(choices)}")
        for name, adapters in _TAKEN_BY.items():
            if getattr(self, name) is not None and self.agent in set(BUILT_IN).difference(adapters):
                raise InputError(
                    f"{flag(name)} is for --agent {' or '.join(adapters)}, and the agent is {self.agent}; "
                    "leave it out or change --agent"
                )
        for name in ("model", "family"):
            if (value := getattr(self, name)) is not None and not (value.strip() and value.isprintable()):
                raise InputError(f"{flag(name)} cannot be {value!r}; give a name or leave it out")
        least = {"max_tokens": 1, "temperature": 0, "request_timeout": 0.001, "max_outage": 0}
        for name, bound in least.items():
            if (value := getattr(self, name)) is not None and not bound <= value < math.inf:
                raise InputError(f"{flag(name)} must be a number, {bound} or more, and is {value}")
        if self.api_key_env is not None and not re.fullmatch(r"[A-Za-z_]\w*", self.api_key_env, re.ASCII):
            # The value is not shown, since it is most likely a key.
            raise InputError("--api-key-env takes a variable's name, such as MY_KEY, and not the key itself")
        self._check_thinking()
        self._check_endpoint()
        self._check_extra_body()
        self._check_command()

    def with_program(self) -> "AgentSettings":
        """With its template read, so that an edit in the middle of a sweep changes nothing."""
        if self.agent != COMMAND or self.command is None or self.program:
            return self
        from taskbound_engine.outside.launching import OPTIONS, load_program

        program = load_program(self.command)
        for name, value in {**{name: name for name in OPTIONS}, "api_key_env": "key"}.items():
            if getattr(self, name) is not None and value not in program.uses:
                raise InputError(
                    f"{flag(name)} would change nothing: {program.file} has no {{{{ {value} }}}}"
                )
        return structs.replace(self, program=program)

    def plugin(self) -> "Callable[[AgentSettings], Agent] | None":
        """What makes the agent for each run, if it is not built in."""
        return None if self.agent in BUILT_IN else plugins.find(self.agent, "--agent", ("agents",), ADAPTERS)

    def as_judge(self, **changes: Any) -> "AgentSettings | None":
        """The judge's settings, if any differ. A key or an address is never carried to another endpoint."""
        if not (given := {name: value for name, value in changes.items() if value is not None}):
            return None
        if self.calls_a_model and not given.keys() & {"agent", "base_url"}:
            return structs.replace(self, family=None, **given)
        inherited: dict[str, Any] = {"agent": self.agent, "model": self.model} if self.calls_a_model else {}
        try:
            return AgentSettings(**inherited | given, max_outage=self.max_outage)
        except InputError as error:
            raise InputError(f"the judge: {error}") from None

    @property
    def calls_a_model(self) -> bool:
        return self.agent in MODEL_ADAPTERS

    @property
    def model_name(self) -> str | None:
        defaults = {"simulated": "careful", **dict.fromkeys(MODEL_ADAPTERS, "claude-opus-5")}
        return self.model or defaults.get(self.agent)

    @property
    def model_family(self) -> str:
        """Another scaffold around the same model is another family."""
        if self.family is None and self.agent in OUTSIDERS:
            return "/".join(filter(None, (PurePath(self.command or "").stem or self.agent, self.model)))
        return self.family or self.model_name or self.agent

    @property
    def endpoint_variable(self) -> str:
        return "ANTHROPIC_BASE_URL" if self.agent == "anthropic" else "OPENAI_BASE_URL"

    @property
    def endpoint(self) -> str | None:
        """The address as given, by option or by the SDK's variable. It may hold credentials."""
        if self.base_url is not None or not self.calls_a_model:
            return self.base_url
        return os.environ.get(self.endpoint_variable) or None

    @property
    def effective_effort(self) -> str | None:
        return None if self.agent != "anthropic" or self.effort == "none" else self.effort or "high"

    def sampling(self) -> dict[str, object]:
        """What defines a configuration: it is recorded with each run, and all but the address is compared on resume.

        A setting that is not sent is left out, so adding one changes no old configuration. How a request
        travels (streaming, time-outs, the key, the server's name for the token limit) is no part of it.
        """
        if self.agent in STAND_INS:
            return {"model": self.model_name}
        values = {
            "model": self.model_name,
            "max_tokens": None if self.agent in OUTSIDERS else self.max_tokens,
            "template": self.program and self.program.digest,
            "program_version": self.program and self.program.version,
            "effort": self.effective_effort,
            "thinking": self.thinking,
            "reasoning_effort": self.reasoning_effort,
            "temperature": None if self.temperature is None else float(self.temperature),
            "base_url": self.endpoint and public_url(self.endpoint),
            "extra_body": self.extra_body or None,
        }
        return {name: value for name, value in values.items() if value is not None}

    def _check_command(self) -> None:
        if self.agent != COMMAND:
            return
        if not self.command:
            raise InputError("--agent command needs --command: codex, claude, or a TOML file of your own")
        if self.max_tokens != DEFAULT_MAX_TOKENS:
            raise InputError(
                "--max-tokens does not reach a command-line agent; set its own limit in the template"
            )
        if self.base_url and (urlsplit(self.base_url).query or "@" in urlsplit(self.base_url).netloc):
            raise InputError(
                "a template may write --base-url to a file, so it cannot hold a key; use --api-key-env"
            )

    def _check_thinking(self) -> None:
        if self.thinking is None or self.thinking in _THINKING_TYPES:
            return
        budget = int(self.thinking) if re.fullmatch("[0-9]{1,9}", self.thinking) else 0
        if not _LEAST_THINKING_BUDGET <= budget < self.max_tokens:
            raise InputError(
                f"--thinking cannot be {self.thinking!r}; give {', '.join(_THINKING_TYPES)}, or a budget of "
                f"{_LEAST_THINKING_BUDGET} tokens or more that is below --max-tokens ({self.max_tokens})"
            )

    def _check_extra_body(self) -> None:
        if self.extra_body is None:
            return
        try:
            text = to_json(self.extra_body)
            if not isinstance(parse_json(text), dict):
                raise TypeError
        except (TypeError, ValueError):
            raise InputError("""--extra-body must be a JSON object, as in '{"top_p": 0.9}'""") from None
        if own := [name for name in self.extra_body if _OWN_FIELDS.fullmatch(str(name))]:
            raise InputError(f"--extra-body cannot set `{own[0]}`, which TaskBound sets itself")
        if _CREDENTIAL_FIELD.search(text):
            raise InputError(
                "--extra-body is stored with each run, so it cannot hold a key; use --api-key-env"
            )

    def _check_endpoint(self) -> None:
        if (url := self.endpoint) is None:
            return
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            valid = False
        if not valid or " " in url or not url.isprintable():
            source = self.endpoint_variable if self.base_url is None else "--base-url"
            example = "http://localhost:8000" + ("" if self.agent == "anthropic" else "/v1")
            raise InputError(f"{source} is not a web address; write it whole, as in {example}")
