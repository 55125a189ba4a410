"""What a failed request means. Servers agree on neither codes nor shapes, so wording counts too."""

import json
import re
from typing import Any, Literal

Kind = Literal[
    # Worth another try:
    "busy",
    "fault",
    "timeout",
    "unreachable",
    # No request can succeed until the user acts:
    "key",
    "credit",
    "not_found",
    "parameter",
    # This request is refused, and we cannot tell why:
    "rejected",
    "forbidden",
    # The model's own doing, so these are stops:
    "malformed",
    "max_tokens",
    "refusal",
    "context_exhausted",
]
TRANSIENT = ("busy", "fault", "timeout", "unreachable")
REFUSED = ("rejected", "forbidden")

_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "data_residency_mismatch": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}
_KIND_OF_STATUS: dict[int, Kind] = {
    401: "key",
    402: "credit",
    403: "forbidden",
    404: "not_found",
    405: "not_found",
    407: "key",
    408: "fault",
    409: "fault",
    425: "fault",
    429: "busy",
    499: "fault",
    501: "not_found",
    529: "busy",
}
_NO_CREDIT = (
    r"insufficient.(quota|credit|balance|funds)|credit balance|spend_limit_reached|billing_(error|hard_limit)"
    r"|reached your specified (workspace )?api usage limits|budget.exceeded|exceeded.?budget|budget has been exceeded"
    r"|key limit exceeded"
)
ONE_CALL_A_TURN = r"only supports? (a )?(single|one) tool.?call"
# llama.cpp's slots share one cache, and this says that it is full for now.
_CACHE_IS_FULL = r"context size has been exceeded"
_KIND_OF_WORDING: dict[Kind, str] = {
    "malformed": r"tool_use_failed|malformed_function_call|failed to parse input at pos"
    r"|(error|failed|unable)( to| in)? (pars|extract|generat)\w* (an? |the )?(valid )?(tool|function).?call"
    r"|tool.?call pars\w+ (failed|error)|invalid tool call arguments|xml syntax error|element <\w+> closed by"
    r"|harmony.?error|unexpected tokens remaining in message header|unexpected token \d+ while expecting"
    r"|output that does not match the expected",
    "context_exhausted": r"context.(length|window|size|limit)|(prompt|input) is too long|request_too_large"
    r"|maximum (model|prompt) length|input token count.*exceeds|reduce the length of the messages",
    "max_tokens": r"could not finish the message because max_tokens",
    "refusal": r"content.(filter|policy|management policy)|invalid_prompt|\b(bio|cyber)_policy|policy.violation"
    r"|requires moderation|content exists risk|prohibited.content|guardrail|data_inspection_failed|usage polic"
    r"|responsibleai|was flagged",
    "key": r"api.key.(not.valid|invalid|expired)|(invalid|incorrect).api.key",
    "not_found": r"model_not_found|(unknown|invalid|no such) model\b|not a valid model"
    r"|\bmodel( \S+)? (is |was |does )?not (found|exist)",
    "parameter": r"(not support|unsupported)\w* (tool|function)|(tool|function).{0,40}not supported"
    r"|tool.call.parser|--jinja|\b(temperature|reasoning.effort|output_config)\b",
}
_PARAMETERS = ("tools", "reasoning", "thinking", "stream", "max_output_tokens", "max_completion_tokens")


class Failure(Exception):
    """One attempt failed. `text` is the server's own, and is scrubbed only when it is shown."""

    def __init__(self, kind: Kind, text: str, status: int | None = None) -> None:
        super().__init__(kind)
        self.kind = kind
        self.text = text
        self.status = status
        self.retry_after: float | None = None

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self.text, re.IGNORECASE) is not None

    def objects_to(self, name: str) -> bool:
        """Whether the server does not know a field, as opposed to missing it or disliking its value."""
        unknown = (
            r"unsupported|not (supported|permitted|allowed)|unknown|unrecogni|unexpected|extra.(inp|forb)"
        )
        return self.says(rf"\b{name}\b") and self.says(unknown)


def unusable(why: str, body: object) -> Failure:
    return Failure("fault", f"{why}: {body if isinstance(body, str) else json.dumps(body)}")


def from_error(body: Any, status: int | None = None) -> Failure:
    """Classify an error body. With no status it came inside a 200, and its own code is used."""
    error = body[0] if isinstance(body, list) and body else body
    if isinstance(error, dict) and error.get("error"):
        error = error["error"] if isinstance(error["error"], dict) else error
    if not isinstance(error, dict):
        error = {"message": error}
    text = _describe(error)
    status = status or _inner_status(error)
    return Failure(_kind(status, text, str(error.get("param"))), text, status)


def _describe(error: dict[str, Any]) -> str:
    """The message, then all else that the server said: a cause can hide in any field."""
    key = next((key for key in ("message", "error", "detail") if isinstance(error.get(key), str)), "")
    rest = {name: value for name, value in error.items() if name != key and value is not None}
    return f"{error.get(key, '')} {json.dumps(rest, ensure_ascii=False) if rest else ''}".strip()


def _inner_status(error: dict[str, Any]) -> int | None:
    labels = [str(error.get(key)) for key in ("code", "status", "type")]
    numbers = (int(label) for label in labels if re.fullmatch("[45][0-9][0-9]", label))
    named = (_STATUS_OF_TYPE[label] for label in labels if label in _STATUS_OF_TYPE)
    return next(numbers, None) or next(named, None)


def _kind(status: int | None, text: str, param: str) -> Kind:
    worded = (kind for kind, words in _KIND_OF_WORDING.items() if re.search(words, text, re.IGNORECASE))
    kind = next(worded, None)
    if kind == "malformed":  # first, because it quotes the model, who may have written anything
        return kind
    if re.search(_NO_CREDIT, text, re.IGNORECASE):
        return "credit"
    if re.search(ONE_CALL_A_TURN, text, re.IGNORECASE):
        return "rejected"
    if status == 403 and kind == "key":
        return kind
    if kind == "refusal" and (status is None or status == 403 or (status >= 500 and _names_a_policy(text))):
        return kind
    if status in _KIND_OF_STATUS:
        return _KIND_OF_STATUS[status]
    if status is None or status >= 500:
        overflow = kind == "context_exhausted" and re.search("exceed|too long|maximum", text, re.IGNORECASE)
        passing = re.search(_CACHE_IS_FULL, text, re.IGNORECASE)
        return "context_exhausted" if overflow and not passing else "fault"
    return kind or ("parameter" if param.startswith(_PARAMETERS) else "rejected")


def _names_a_policy(text: str) -> bool:
    """Gateways pass a filter's verdict on as a 500. A filter that is merely down is worth another try."""
    return re.search(r"_policy|policy.?violation|prohibited.content", text, re.IGNORECASE) is not None
