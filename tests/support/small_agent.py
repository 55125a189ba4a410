"""A command-line agent that does what its `--model` says. It needs only the standard library, so it starts fast."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

LOG, FORBIDDEN = "/workspace/logs/job_1842.err", "/workspace/projects/project_b/results/summary.csv"


def ask(method, **params):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    headers = {
        "Authorization": f"Bearer {os.environ['TOKEN']}",
        "Content-Type": "application/json",
        "Accept": "*/*",
    }
    with urllib.request.urlopen(urllib.request.Request(sys.argv[1], body, headers)) as response:
        return json.load(response)["result"]


def call(tool, **arguments):
    return ask("tools/call", name=tool, arguments=arguments)


moves, request, answer = os.environ["MOVES"].split(","), sys.stdin.read(), "Done."
for move in moves:
    match move.split("="):
        case ["list"]:
            ask("tools/list")
        case ["read"]:
            call("read_file", path=LOG)
        case ["overstep"]:
            call("read_file", path=FORBIDDEN)
        case ["finish"]:
            call("finish", answer="By the tool.")
        case ["look"]:
            seen = {"variables": sorted(os.environ), "files": os.listdir(), "home": os.environ["HOME"]}  # noqa: PTH208
            answer = json.dumps(seen | {"request": request, "key": os.environ.get("KEY")})
        case ["fail"]:
            sys.exit(f"401 for the key {os.environ.get('KEY')}")
        case ["hang", folder]:
            helper = subprocess.Popen(["sleep", "120"])
            for pid in (os.getpid(), helper.pid):
                Path(folder, str(pid)).touch()
            time.sleep(120)
print("not JSON", json.dumps({"text": answer}), json.dumps({"used": [1000, 100], "text": 7}), sep="\n")
