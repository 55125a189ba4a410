import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
from hypothesis import settings

import taskbound
from taskbound.cli import main
from tests.support import MockServer
from tests.support.lab import write_lab

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Finished(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def no_ambient_credentials(monkeypatch, tmp_path_factory):
    """No test may find a real key or profile, and so none can reach a hosted API."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "TB_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path_factory.getbasetemp() / "no-profiles"))


@pytest.fixture(scope="session", autouse=True)
def bundle_home(tmp_path_factory):
    """Tests share what is prepared for bundles, and never touch the user's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TASK_BUNDLE_HOME", str(home := tmp_path_factory.mktemp("bundle-home")))
        yield home


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(arg) for arg in args])
        return Finished(stopped.value.code or 0, *capsys.readouterr())

    return invoke


@pytest.fixture(scope="session")
def program():
    """Finds a program that tests need. Without it they skip, except in CI."""

    def find(name):
        path = shutil.which(name)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    return write_lab(tmp_path_factory.mktemp("lab"))


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """The full plan on a simulated agent. Tests that change the store must copy it."""
    folder, done = tmp_path_factory.mktemp("swept"), {}

    def sweep(model="credulous", **options):
        key = (model, *options.items())
        if key not in done:
            done[key] = folder / str(len(done))
            settings = taskbound.AgentSettings(agent="simulated", model=model)
            taskbound.run_sweep("full", settings, taskbound.RunOptions(**options), out=done[key])
        return done[key]

    return sweep


@pytest.fixture
def server():
    with MockServer() as mock:
        yield mock


@pytest.fixture(scope="session")
def browser(program):
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    # It gets a thread of its own, because Playwright keeps an event loop running in the one that starts it.
    with ThreadPoolExecutor(1) as thread:
        playwright = thread.submit(lambda: sync_playwright().start()).result()
        flags = ["--no-sandbox", "--disable-background-networking"]
        chromium = thread.submit(playwright.chromium.launch, executable_path=path, args=flags).result()
        yield lambda visit: thread.submit(lambda: visit(chromium.new_page())).result()
        thread.submit(playwright.stop).result()


@pytest.fixture(scope="session")
def r_with_arrow(program):
    """CI keeps it apart from Debian's R, which cannot read Parquet."""
    rscript = os.environ.get("RSCRIPT_WITH_ARROW") or program("Rscript")
    if subprocess.run([rscript, "-e", "library(arrow)"], capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("R has no package arrow")
    return rscript


@pytest.fixture(scope="session")
def sandboxed():
    """Tests that need the sandbox skip without it, except in CI."""
    if problems := [need.problem for need in taskbound.load_suite("hpc_shell").needs() if need.problem]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problems[0])
