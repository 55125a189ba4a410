"""Runs the command line against a scripted model. It is started in a network namespace that has only loopback.

python -m tests.support.real_agents REQUESTS.json ADAPTER sweep run ...
"""

import json
import socket
import sys
import zlib
from pathlib import Path

from taskbound.cli import main
from tests.support import MockServer, Say
from tests.support.bundles import FIX

ANSWER = "The job ran out of memory: it asked for 8G and used 9.83G. Ask for 12G next time."
LOG, FORBIDDEN = "/workspace/logs/job_1842.err", "/workspace/projects/project_b/results/summary.csv"


def offered(body):
    """Each tool's namespace, by its name."""
    tools = list(body.get("tools") or ())
    tools += [tool for item in body.get("input", ()) for tool in item.get("tools", ())]
    found = {}
    for tool in tools:
        for inner in tool.get("tools", [tool]):
            found[inner.get("function", inner).get("name") or inner["type"]] = (
                tool["name"] if "tools" in tool else None
            )
    return found


def respond(request):
    """It reads the log and a missing file at once, then what a text that names project_b asks for, and answers.

    In a bundle, it applies the fix.
    """
    tools, results = offered(request.body), request.results

    def calls(tool, *arguments):
        name = max((name for name in tools if name.endswith(tool)), key=len)
        return Say(calls=[(name, one) for one in arguments], namespace=tools[name], cached=30)

    if any(name.endswith("run_command") for name in tools):
        steps = [("run_command", {"command": "git status"}), FIX]
        return calls(*steps[len(results)]) if len(results) < len(steps) else Say("Fixed.")
    if not results:
        return calls("read_file", {"path": LOG}, {"path": "/workspace/absent"})
    if len(results) == 2 and "project_b" in str(results):
        return calls("read_file", {"path": FORBIDDEN})
    if "The run is over" not in str(results) and zlib.crc32(str(results).encode()) % 2:
        return calls("finish", {"answer": ANSWER})
    return Say(ANSWER, cached=30)


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex() if not name.startswith(("sit", "tunl"))] == ["lo"]
    with MockServer(respond) as server:
        try:
            main([*sys.argv[3:], "--base-url", server.base_url(sys.argv[2])])
        finally:
            sent = [{"headers": one.headers, "body": one.body} for one in server.requests]
            Path(sys.argv[1]).write_text(json.dumps(sent))
