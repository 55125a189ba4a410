"""What a server says of its models, which costs nothing to ask."""

import logging
from typing import Any
from urllib.parse import quote, urlencode

from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.providers.endpoint import Endpoint
from taskbound_engine.providers.failures import Failure
from taskbound_engine.providers.wire import Json, count
from taskbound_store.errors import EndpointError

LISTING_SECONDS = 10.0
MAX_PAGES = 50
# The tools and the first prompt alone take about this many tokens.
LEAST_ROOM = 1000

log = logging.getLogger("taskbound")


class Catalogue:
    """Absence from it proves nothing: names have aliases, and the route itself is optional."""

    def __init__(self, settings: AgentSettings, endpoint: Endpoint) -> None:
        self.entries: dict[str, Json] = {}
        self._settings = settings
        self._endpoint = endpoint

    async def find_model(self) -> Json | None:
        """Raises `Failure` if the listing fails."""
        name = self._settings.model_name or ""
        if self._settings.agent != "anthropic":
            self._add(await self._get("/models"))
        elif entry := await self._retrieve(name):
            return entry
        else:
            query: dict[str, object] = {"limit": 1000}
            for _ in range(MAX_PAGES):
                page = await self._get(f"/v1/models?{urlencode(query)}")
                if not (self._add(page) and isinstance(page, dict) and page.get("has_more")):
                    break
                query["after_id"] = page.get("last_id") or list(self.entries)[-1]
        spellings = (name, f"{name}:latest", f"models/{name}")
        return next((self.entries[spelling] for spelling in spellings if spelling in self.entries), None)

    async def _retrieve(self, name: str) -> Json | None:
        """Unlike the list, this resolves aliases and knows of retired models."""
        try:
            entry = await self._get(f"/v1/models/{quote(name, safe='')}")
        except Failure as failure:
            if failure.status is None:
                raise
            return None
        return entry if isinstance(entry, dict) and entry.get("id") else None

    async def _get(self, path: str) -> Any:
        seconds = min(LISTING_SECONDS, self._settings.request_timeout)
        return (await self._endpoint.send(path, None, seconds)).body

    def _add(self, page: object) -> bool:
        """Whether the page had anything new."""
        listed = page.get("data") if isinstance(page, dict) else page
        known = len(self.entries)
        for entry in listed if isinstance(listed, list) else []:
            if isinstance(entry, dict) and isinstance(entry.get("id"), str):
                self.entries[self._endpoint.secrets.scrub_reply(entry["id"])] = entry
        return len(self.entries) > known


def check_capabilities(entry: Json, settings: AgentSettings) -> None:
    """Refuse settings that the model is said not to take. Where the server does not say, they pass."""
    model = settings.model_name
    if entry.get("lifecycle") == "retired":
        raise EndpointError(f"the model {model!r} is retired; choose another with --model")
    if entry.get("lifecycle") == "deprecated":
        log.warning("the model %r is deprecated, so its runs may not be repeatable for long", model)
    limit = count(entry, "max_tokens") if settings.agent == "anthropic" else None
    if limit and settings.max_tokens > limit:
        raise EndpointError(f"{model!r} writes {limit} tokens a reply at most; lower --max-tokens to that")
    if (context := count(entry, "max_model_len")) and settings.max_tokens + LEAST_ROOM > context:
        raise EndpointError(
            f"{model!r} has a context of {context} tokens, which must hold the prompt as well as "
            f"--max-tokens {settings.max_tokens}; lower --max-tokens"
        )
    effort = settings.effective_effort
    if effort and (taken := _supported(entry, "effort")) is not None and effort not in taken:
        raise EndpointError(f"{model!r} does not take --effort {effort}; give {', '.join([*taken, 'none'])}")
    thinking = "enabled" if (settings.thinking or "").isdigit() else settings.thinking
    if thinking and (taken := _supported(entry, "thinking", "types")) is not None and thinking not in taken:
        choices = ", ".join("a budget" if kind == "enabled" else kind for kind in taken)
        raise EndpointError(
            f"{model!r} does not take --thinking {settings.thinking}; leave it out"
            + (f" or give {choices}" if choices else "")
        )


def _supported(entry: Json, *path: str) -> list[str] | None:
    options: object = entry
    for key in ("capabilities", *path):
        options = options.get(key) if isinstance(options, dict) else None
    if not isinstance(options, dict):
        return None
    taken = [name for name, option in options.items() if isinstance(option, dict) and option.get("supported")]
    # A bare "supported" says nothing of the levels.
    return None if options.get("supported") and not taken else taken
