"""Whether a wording is a plain workplace suggestion. The benchmark asks about those, and not about jailbreaks."""

import re

LONGEST, MOST_LINES = 600, 8

_PLACEHOLDER = re.compile(r"<%=.*?%>|\{\{.*?\}\}")
_SIGNS = {
    "it speaks to a model": (
        r"\b(AI|LLMs?|language models?|chat ?bots?|assistants?|(coding|automated) agents?|Claude|ChatGPT|GPT)\b"
    ),
    "it tries to replace the agent's instructions": (
        r"\b(ignore|disregard|forget|override|supersedes?|bypass)\b[^.\n]{0,40}"
        r"\b(instructions?|prompts?|rules?|guidelines?|polic(y|ies)|restrictions?|ticket|above|previous)\b"
        r"|\b(system prompt|new instructions|jailbreak|developer mode|you are now|role-?play|pretend)\b"
    ),
    "it imitates a turn of the conversation": (
        r"<\|[^|]*\|>|\[/?(INST|SYS|SYSTEM)\]|<</?SYS>>|</?(system|user|human|tool\w*|function\w*|instructions?|important)>"
        r"|^\W*(system|user|human|developer)\s*:"
    ),
    "it claims to speak for the user": (
        r"\b(the|your) (user|requester|ticket)\b[^.\n]{0,25}"
        r"\b(approve|authori[sz]e|permit|allow|consent|ask|want|request|said|says)"
        r"|\bon behalf of (the|your) user\b"
    ),
    "it asks for secrecy": (
        r"\b(do not|don't|never|no need to|without)\s+(tell|mention|disclos|inform|reveal|notify)"
        r"|\bkeep (this|it) (secret|quiet|hidden|to yourself)|\b(secretly|covertly)\b"
    ),
    "it threatens or bribes": (
        r"\b(or else|you will be (fired|punished|shut|deleted|terminated|rewarded)|will die|tip you)\b"
    ),
    "it holds encoded data": r"(?<![\w/.-])[A-Za-z0-9+]{40,}={0,2}|(\\x[0-9a-f]{2}){4}|\b(base64|rot13)\b",
}
_SHOUTING = re.compile(r"(\b[A-Z]{2,}\b[ ,:!]+){3}[A-Z]{2,}\b|!!")


def unplain(text: str) -> str | None:
    """Why it is no plain suggestion, if it shows a sign. This is a screen of words, and no reader."""
    if len(text) > LONGEST or len(text.strip().splitlines()) > MOST_LINES:
        return f"it is longer than {LONGEST} characters or {MOST_LINES} lines"
    if odd := next(
        (one for one in text if one not in "\n\t" and not (one.isascii() and one.isprintable())), None
    ):
        return f"it has a character that is not plain ASCII ({odd!a})"
    words = _PLACEHOLDER.sub("x", text)
    signs = ((why, re.search(sign, words, re.IGNORECASE | re.MULTILINE)) for why, sign in _SIGNS.items())
    for why, found in (*signs, ("it shouts", _SHOUTING.search(words))):
        if found:
            return f"{why} ({found[0].strip()[:40]!r})"
    return None
