"""Which key goes to which address, and the SDK client that carries it."""

import base64
import os
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from taskbound_engine.agents.settings import AgentSettings, public_url
from taskbound_engine.providers.secrets import Secrets
from taskbound_store.errors import EndpointError, InputError

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from openai import AsyncOpenAI

# Both SDKs look for a real key unless they are given one.
PLACEHOLDER_KEY = "taskbound-no-key"
NO_KEY = "no key"

_CONNECT_SECONDS = 10


def is_hosted(settings: AgentSettings) -> bool:
    """Whether requests go to the SDK's own provider."""
    if settings.endpoint is None:
        return True
    parts = urlsplit(settings.endpoint)
    home = ".api.anthropic.com" if settings.agent == "anthropic" else ".api.openai.com"
    return parts.scheme == "https" and f".{parts.hostname}".endswith(home)


def default_variables(settings: AgentSettings) -> tuple[str, ...]:
    anthropic = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    return anthropic if settings.agent == "anthropic" else ("OPENAI_API_KEY",)


def make_client(settings: AgentSettings, secrets: Secrets) -> "tuple[AsyncAnthropic | AsyncOpenAI, str]":
    """The client, and where its credentials came from. Nothing is sent."""
    import httpx2

    key, source = _find_key(settings)
    secrets.add(None if key == PLACEHOLDER_KEY else key)
    options = _address_options(settings, secrets)
    if "default_headers" in options:
        key, source = PLACEHOLDER_KEY, "the user and password in the address"
    options |= {"max_retries": 0, "timeout": httpx2.Timeout(None, connect=_CONNECT_SECONDS)}
    if settings.agent == "anthropic":
        return _anthropic_client(key, source, options)
    if key is None:
        raise EndpointError(
            "no key and no --base-url: set OPENAI_API_KEY to use OpenAI, or give --base-url for another "
            "server (and --api-key-env VARIABLE if it needs a key)"
        )
    from openai import AsyncOpenAI

    client = AsyncOpenAI(api_key=key, **{"base_url": "https://api.openai.com/v1", **options})
    client.admin_api_key = None
    if not is_hosted(settings):
        client.organization = client.project = None
    return client, source


def _find_key(settings: AgentSettings) -> tuple[str | None, str]:
    if name := settings.api_key_env:
        if key := _read_key(name):
            return key, name
        raise EndpointError(f"no credentials: {name}, which --api-key-env names, is empty or not set")
    # An address in the SDK's own variable is the user's standing choice for the key beside it.
    if settings.base_url is not None and not is_hosted(settings):
        return PLACEHOLDER_KEY, NO_KEY
    found = ((key, name) for name in default_variables(settings) if (key := _read_key(name)))
    return next(found, (None, NO_KEY))


def _read_key(name: str) -> str:
    key = os.environ.get(name, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise EndpointError(f"{name} holds a line break or a character that no key has; copy the key again")
    return key


def _address_options(settings: AgentSettings, secrets: Secrets) -> dict[str, Any]:
    """Credentials are moved out of the address, because the SDKs log it."""
    if settings.endpoint is None:
        return {}
    parts = urlsplit(settings.endpoint)
    query = dict(parse_qsl(parts.query))
    options: dict[str, Any] = {"base_url": public_url(settings.endpoint), "default_query": query}
    for name, value in query.items():
        secrets.add(None if "version" in name else value)
    if parts.username or parts.password:
        if settings.api_key_env:
            raise InputError("give either --api-key-env or a user and password in the address, not both")
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        token = base64.b64encode(login.encode()).decode()
        password = parts.password or parts.username or ""
        for value in (token, password, unquote(password)):
            secrets.add(value)
        options["default_headers"] = {"Authorization": f"Basic {token}"}
    return options


def _anthropic_client(key: str | None, source: str, options: dict[str, Any]) -> "tuple[AsyncAnthropic, str]":
    import anthropic

    advice = "set ANTHROPIC_API_KEY or ANTHROPIC_PROFILE, or give --base-url for a server that needs no key"
    try:
        client = anthropic.AsyncAnthropic(api_key=key, **options)
    except anthropic.AnthropicError as error:
        raise EndpointError(f"no credentials for Anthropic: {advice} ({error})") from None
    if not client.base_url.host:  # ANTHROPIC_BASE_URL is set, but empty
        client.base_url = "https://api.anthropic.com"
    if key is not None:
        return client, source
    if client.credentials is None:
        raise EndpointError(f"no credentials for Anthropic: {advice}")
    profile = getattr(client.credentials, "profile", None)
    return client, f"the profile {profile!r}" if profile else "the ANTHROPIC_FEDERATION_RULE_ID variables"
