"""A stand-in for a reasoning model: its words, its replies, and a loopback endpoint that serves them.

    python benchmarks/reasoning_model.py FILES_JSON

prints the endpoint's address, and serves until it is ended. A model's name is its range of turns, such as `30-45`.
"""

import json
import random
import re
import sys
import sysconfig
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from workload import answer

USUAL = "30-45"
REASONING_BYTES = (2000, 5000)

# Following the source word for word would let a compressor find its sentences again.
_JUMP = 0.3
_CALL_ID = re.compile(rb'"call_[0-9a-f]+_(\d+)_of_(\d+)"')


def english() -> str:
    """Technical prose that comes with Python: its reference topics, and the standard library's docstrings."""
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = [*topics.values()]
    for module in modules:
        texts += re.findall(r'"""(.+?)"""', module.read_text(errors="ignore"), re.DOTALL)
    paragraphs = (" ".join(part.split()) for text in texts for part in text.split("\n\n"))
    plain = (one for one in paragraphs if len(re.findall("[a-z ]", one)) > 0.88 * max(len(one), 80))
    return "\n\n ".join(dict.fromkeys(plain))


def thoughts(seed: int) -> Iterator[str]:
    """Texts that never repeat. Most words follow the last as they do somewhere in `english`."""
    vocabulary, source = np.unique(np.array(english().split(" "), object), return_inverse=True)
    followers = source[1:][np.argsort(source[:-1], kind="stable")]
    counts = np.bincount(source[:-1], minlength=len(vocabulary))
    starts, luck, at_once = np.cumsum(counts) - counts, np.random.default_rng(seed), 1000
    while True:
        words = [luck.choice(source, at_once)]
        for _ in range(REASONING_BYTES[1] // 5):
            usual = starts[words[-1]] + (luck.random(at_once) * counts[words[-1]]).astype(int)
            chosen = np.where(
                luck.random(at_once) < _JUMP, luck.integers(len(followers), size=at_once), usual
            )
            words.append(followers.take(chosen, mode="clip"))
        for row, size in zip(np.array(words).T, luck.integers(*REASONING_BYTES, at_once), strict=True):
            yield " ".join(vocabulary[row[: size // 5]].tolist())[:size].strip()


class Model:
    """It reads a file on every turn but the last. Its calls' ids tell it how far a run has got."""

    def __init__(self, paths: list[str]) -> None:
        self._paths, self._luck, self._thoughts = paths, random.Random(1), thoughts(1)

    def complete(self, name: str, last_calls: bytes, prompt_bytes: int) -> dict[str, Any]:
        luck, thought = self._luck, next(self._thoughts)
        found = _CALL_ID.search(last_calls)
        turn, turns = (int(found[1]) + 1, int(found[2])) if found else (1, luck.randint(*_turns(name)))
        message: dict[str, Any] = {"role": "assistant", "content": None, "reasoning_content": thought}
        if turn < turns:
            function = {"name": "read_file", "arguments": json.dumps({"path": luck.choice(self._paths)})}
            call_id = f"call_{luck.getrandbits(48):x}_{turn}_of_{turns}"
            message["tool_calls"] = [{"id": call_id, "type": "function", "function": function}]
        else:
            message["content"] = answer(luck)
        used = {"prompt_tokens": prompt_bytes // 4, "completion_tokens": len(thought) // 4 + 20}
        return {
            "id": f"chatcmpl-{luck.getrandbits(96):x}",
            "object": "chat.completion",
            "created": 1,
            "model": name,
            "choices": [
                {"index": 0, "message": message, "finish_reason": "tool_calls" if turn < turns else "stop"}
            ],
            "usage": used | {"total_tokens": sum(used.values())},
        }


def _turns(name: str) -> tuple[int, int]:
    least, most = name.split("-")
    return int(least), int(most)


def serve(model: Model) -> None:
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self.send_error(404)

        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers["content-length"]))
            name = re.search(rb'"model": ?"([^"]+)"', request)
            assert name
            with lock:
                reply = model.complete(name[1].decode(), request[request.rfind(b'"call_') :], len(request))
            body = json.dumps(reply).encode()
            head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
            self.wfile.write(head % len(body) + body)

        def log_message(self, *_: object) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 64
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    serve(Model(list(json.loads(Path(sys.argv[1]).read_text()))))
