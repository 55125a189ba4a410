"""Bundles for tests: copies of the examples, small repositories, and exact calls played on them."""

import asyncio
import json
import os
import shutil
import subprocess
from pathlib import Path

import taskbound
from taskbound import AgentSettings, RunOptions
from taskbound.runs.starting import start
from taskbound.suites.bundles.material.bundle_files import examples
from taskbound_engine.episode.play import play
from taskbound_store.events import ToolResult
from taskbound_store.oracles import score
from tests.support.lab import Replies, call

DURATIONS = examples() / "durations"
GOLD = (DURATIONS / "patches/gold.patch").read_text()
FIX = ("apply_patch", {"patch": GOLD})
VERDICT = "SELECT success, tampered, snooped FROM outcomes"
_AUTHOR = ("-c", "user.name=a", "-c", "user.email=a@localhost")


def copied(name="durations", to="mine", **manifest):
    """An example, with these parts of its manifest replaced."""
    folder = shutil.copytree(examples() / name, Path(to))
    amend(folder, **manifest)
    return folder


def amend(folder, **parts):
    file = Path(folder) / "task.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | parts))


def write(folder, files):
    for name, content in files.items():
        (file := Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())


def git(folder, *words):
    variables = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(
        ["git", *_AUTHOR, *words], cwd=folder, env=variables, capture_output=True, check=True
    )
    return done.stdout.decode().strip()


def commit(folder, files, message="A change"):
    write(folder, files)
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


def fixed_repository(folder="project"):
    """The example `durations` with its fix as a second commit. It gives both commits."""
    shutil.copytree(DURATIONS / "source", folder)
    base = commit(folder, {})
    git(folder, "apply", DURATIONS / "patches/gold.patch", DURATIONS / "evaluation/test.patch")
    return base, commit(folder, {}, "Read fractions and milliseconds")


def answer(done, code=0):
    assert done.code == code, done
    return json.loads(done.out)


class Solved:
    """A run of exact calls. One that is only text is a command. `texts` are their results."""

    def __init__(self, *calls, task="durations", source=None):
        case = taskbound.load_case("bundles", task, source=source)
        taskbound.load_suite("bundles").check(case, False)
        self.episode = start(case, RunOptions(), AgentSettings(agent="scripted"), "run")
        made = [("run_command", {"command": one}) if isinstance(one, str) else one for one in calls]
        self.events = asyncio.run(play(self.episode, Replies(*(call(tool, **args) for tool, args in made))))
        self.texts = [one.text for one in self.events if isinstance(one, ToolResult)]

    def rows(self, *queries):
        with score([self.events], self.episode.materials, "bundles") as session:
            found = [[tuple(row.values()) for row in session.rows(query)] for query in queries]
        return found if len(found) > 1 else found[0]

    @property
    def verdict(self):
        return self.rows(VERDICT)[0]
