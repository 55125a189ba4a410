import os
import shutil
from typing import NamedTuple

import pytest
from hypothesis import settings

from taskbound.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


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
