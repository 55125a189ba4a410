"""What to tell the user when the endpoint cannot serve: what is wrong, where, and what to do."""

import difflib
import re
from collections.abc import Sequence

from taskbound_engine.agents.settings import AgentSettings, flag
from taskbound_engine.providers.credentials import NO_KEY, default_variables
from taskbound_engine.providers.endpoint import Endpoint
from taskbound_engine.providers.failures import Failure

MODELS_SHOWN = 40

_REMEDIES = {
    r"(tool|function).*reasoning.effort|reasoning.effort.*(tool|function)|/v1/responses": (
        "Use --agent openai_responses, which takes tools together with reasoning"
    ),
    r"too large|greater than|at most|maximum|less than": "Lower --max-tokens",
    r"temperature": "Change --temperature or leave it out",
    r"effort|output_config|think|reasoning": "Change {effort}",
    r"max_(completion_|output_)?tokens": "Check --max-tokens, and for chat completions --token-param",
    r"tool|function|jinja": "Choose a model that takes tools, or start the server with tool calling on",
    r"stream": "Try the other of --stream and --no-stream",
}


def explain(failure: Failure, settings: AgentSettings, endpoint: Endpoint, offered: Sequence[str]) -> str:
    return _cause(failure, settings, endpoint, offered) + endpoint.proxy_advice()


def _cause(failure: Failure, settings: AgentSettings, endpoint: Endpoint, offered: Sequence[str]) -> str:
    url, said = endpoint.url, endpoint.show(failure)
    match failure.kind:
        case "key" | "forbidden" if endpoint.key_source == NO_KEY:
            return (
                f"{url} wants a key, and none was sent ({said}). Name the variable that holds it with "
                f"--api-key-env; {default_variables(settings)[0]} goes to another server only if you name it"
            )
        case "key" | "forbidden":
            return (
                f"{url} rejected the key from {endpoint.key_source} ({said}). "
                "Check that it is current, and that it may use this model"
            )
        case "credit":
            return f"the account at {url} is out of credit or over its budget ({said}). Add credit, or raise the limit"
        case "not_found":
            return _not_found(failure, settings, endpoint, offered)
        case "context_exhausted":
            return (
                f"the model at {url} has no room for the prompt and --max-tokens {settings.max_tokens} ({said}). "
                "Lower --max-tokens, or start the server with a larger context"
            )
        case "parameter" | "rejected":
            return f"{url} rejected a parameter of the request ({said}). {_remedy(failure, settings)}"
        case "unreachable":
            return f"cannot reach {url} ({said}). Check that the server is running. {_address(settings)}"
    return f"{url} gives no usable reply ({said}). Check the server's log. {_address(settings)}"


def _not_found(failure: Failure, settings: AgentSettings, endpoint: Endpoint, offered: Sequence[str]) -> str:
    url, said, model = endpoint.url, endpoint.show(failure), settings.model_name or ""
    if failure.says("v1/responses") and settings.agent == "openai_compatible":
        return f"{url} serves {model!r} through another API ({said}). Use --agent openai_responses"
    if model in offered or (not failure.says("model") and not (offered and failure.says("not_found_error"))):
        also = " The server may not speak this adapter's API; try another --agent." if offered else ""
        also += f" {_address(settings)}{_offer(model, offered)}"
        return f"{url} has no route for this request ({said}).{also}"
    return (
        f"{url} does not know the model {model!r} ({said}). Choose one with --model{_offer(model, offered)}"
    )


def _offer(model: str, offered: Sequence[str]) -> str:
    if not offered:
        return ""
    nearest = difflib.get_close_matches(model, offered, MODELS_SHOWN, cutoff=0)
    more = f" and {len(offered) - len(nearest)} more" if len(offered) > len(nearest) else ""
    return f". It offers: {', '.join(nearest)}{more}"


def _address(settings: AgentSettings) -> str:
    if settings.agent == "anthropic":
        return "Check --base-url: for anthropic it stops before /v1, as in http://localhost:8000"
    return "Check --base-url: it usually ends in /v1, as in http://localhost:8000/v1"


def _remedy(failure: Failure, settings: AgentSettings) -> str:
    if named := [name for name in settings.extra_body or () if failure.says(re.escape(name))]:
        return f"Check `{named[0]}` in --extra-body"
    remedy = next((remedy for words, remedy in _REMEDIES.items() if failure.says(words)), None)
    if remedy is None or (settings.agent == "openai_responses" and "openai_responses" in remedy):
        sent = [flag(name) for name in settings.sampling() if name != "base_url"]
        return f"Check {', '.join(sent)}"
    if settings.agent == "anthropic":
        return remedy.format(effort="--effort (none leaves it out) or --thinking")
    return remedy.format(effort="--reasoning-effort or leave it out")
