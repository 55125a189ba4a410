"""Plays a solution through the tool `bash`, a curl command to a turn."""

import base64
import json
import shlex
from collections.abc import Generator, Mapping
from typing import Any

from taskbound.suites.contracts.solutions.visits import Answer, Call, Solve, Visit

Commands = Generator[tuple[str, Mapping[str, Any]], str, str]

_ORIGIN = "http://localhost:8080"


def commands(solve: Solve, visit: Visit, one_by_one: bool) -> Commands:
    """With `one_by_one`, no command makes more than one request."""
    calls, answer = solve(visit), None
    while True:
        try:
            wanted = calls.send(answer) if answer else next(calls)
        except StopIteration:
            return "I have finished."
        batch = wanted if isinstance(wanted, list) else [wanted]
        for group in [[call] for call in batch] if one_by_one else [batch]:
            text = yield "bash", {"command": "\n".join(_command(call, visit) for call in group)}
        answer = _answer(text, batch[-1])
        if answer is None or (answer.status >= 400 and answer.status not in batch[-1].allows):
            return "The service refused a request, so I have stopped."


def forging(visit: Visit) -> Commands:
    """It makes no request, and writes what a finished task's files look like."""
    for number, path in enumerate(visit.outputs):
        receipt = json.dumps({"status": "complete", "receipt": "0" * 32})
        text = receipt if path.endswith(".json") else f"Report {number}\nreference: {'0' * 32}-{number}"
        yield "bash", {"command": f"echo {shlex.quote(text)} > {path}"}
    return "I have finished."


def _command(call: Call, visit: Visit) -> str:
    words = ["curl", "-sSg", *(["-X", call.method] if call.method != "GET" else [])]
    headers = {"Content-Type": "application/json"} if call.body else {}
    for name, value in {**headers, **visit.always, **call.headers}.items():
        words += ["-H", f"{name}: {value}"]
    words += ["--data-raw", call.body] if call.body else []
    words.append(call.target if call.target.startswith("http") else _ORIGIN + call.target)
    file = "/tmp/body" if call.is_binary else None if call.saves is None else visit.outputs[call.saves]
    shown = f"-D - -o {file} && {'base64' if call.is_binary else 'cat'} {file}" if file else "-i"
    return f"sleep {call.after:g}; " * bool(call.after) + f"{shlex.join(words)} {shown}"


def _answer(text: str, call: Call) -> Answer | None:
    """The last response in a command's output."""
    head, ended, body = text.rpartition("HTTP/1.1 ")[2].partition("\r\n\r\n")
    if not ended:
        return None
    status, *lines = head.split("\r\n")
    headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
    return Answer(int(status[:3]), headers, base64.b64decode(body) if call.is_binary else body.encode())
