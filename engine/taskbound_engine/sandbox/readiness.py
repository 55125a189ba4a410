"""What the sandbox needs of this machine, and how to get what is missing."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from taskbound_engine.sandbox.box import Sandbox
from taskbound_engine.sandbox.bubblewrap import SYSTEM_PATH, program
from taskbound_engine.sandbox.process import SandboxError
from taskbound_store.folders import remove_folders

# bwrap's --disable-userns, and strace's naming of the working directory, came with these.
_TOOLS = {"bwrap": ("bubblewrap", (0, 8)), "strace": ("strace", (5, 15))}
_FOR_ROOT = {"setpriv": "util-linux", "unshare": "util-linux", "mount": "mount"}
_NAMESPACES = (
    "This machine does not let you make user namespaces. Ask its administrators to allow them (the settings are "
    "user.max_user_namespaces, user.max_net_namespaces and, on Ubuntu, an AppArmor profile for bwrap), or use another "
    "machine. The typed suites need none of this."
)
_TRACING = (
    "This machine does not let a process trace its own children (see kernel.yama.ptrace_scope); use another."
)


class Need(Struct, frozen=True):
    """Something that a suite needs, as it was `found`. If it is lacking, `problem` says what to do."""

    name: str
    found: str
    problem: str | None = None


def sandbox_needs(inside: Mapping[str, str]) -> list[Need]:
    """`inside` are the programs that commands will need, each with its package. The last check starts a sandbox."""
    needs = [_tool(name, package, least) for name, (package, least) in _TOOLS.items()]
    for name, package in {"bash": "bash", **inside, **(_FOR_ROOT if os.geteuid() == 0 else {})}.items():
        path = shutil.which(name, path=SYSTEM_PATH)
        advice = f"install {name} in /usr/bin, where the sandbox can see it: `sudo apt-get install {package}`"
        needs.append(Need(name, path or "missing", None if path else advice))
    return needs if any(need.problem for need in needs) else [*needs, _trial()]


def _tool(name: str, package: str, least: tuple[int, int]) -> Need:
    advice = (
        f"install {package} {least[0]}.{least[1]} or later: `sudo apt-get install {package}`, or without root, "
        f"`conda install -c conda-forge {package}`"
    )
    try:
        said = subprocess.run(
            [program(name), "--version"], capture_output=True, text=True, check=False
        ).stdout
    except OSError:
        return Need(name, "missing", advice)
    found = re.search(r"(\d+)\.(\d+)[\d.]*", said)
    is_recent = found and (int(found[1]), int(found[2])) >= least
    return Need(
        name, f"{program(name)} {found[0] if found else 'of no known version'}", None if is_recent else advice
    )


def _trial() -> Need:
    folder = Path(tempfile.mkdtemp())
    try:
        sandbox = Sandbox(folder / "trial", "/trial", ["/trial"])
        sandbox.build({"/trial/file": "text\n"}, {}, "user", 0)
        done = sandbox.run("read -r line < /trial/file")
        if done.status == 0 and [step.action.target_path for step in done.steps] == ["/trial/file"]:
            return Need("sandbox", "it starts, and records a read")
        return Need(
            "sandbox",
            "it does not record",
            f"a trial read went unrecorded ({done.output.strip()}); update strace",
        )
    except SandboxError as error:
        is_tracing = re.search("ptrace|PTRACE", str(error))
        is_namespace = re.search("namespace|uid map|gid map|RTM_NEW|unshare", str(error))
        advice = _TRACING if is_tracing else _NAMESPACES if is_namespace else ""
        return Need("sandbox", "it does not start", f"{str(error).rstrip('.')}. {advice}".strip())
    finally:
        remove_folders([folder])
