"""The manual's commands and queries are run, page by page, from an empty folder."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import taskbound
from taskbound.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GENERATED = runpy.run_path(str(ROOT / "docs/generate.py"))
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.long
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```console" in page.read_text() or page.name == "api.md"],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, cli, request, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for language, file, text in BLOCK.findall(page.read_text()):
        if file:
            Path(file).write_text(text)
        elif language == "console":
            for line in text.splitlines():
                done = cli(*shlex.split(line.removeprefix("$ taskbound ")))
                assert done.code == 0, (line, done)
        elif language == "sql":
            assert len(taskbound.open("results").sql(text)), text
        elif language == "python":
            exec(text, {})
        elif language == "r":
            subprocess.run([request.getfixturevalue("r_with_arrow"), "-e", text], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_options_exist(page):
    text = page.read_text()
    for link in re.findall(r"\]\(([^)#]+)[^)]*\)", text):
        assert (page.parent / link).exists(), link
    commands = dict(GENERATED["commands"](typer.main.get_command(app), "taskbound"))
    for name, rest in re.findall(
        rf"({'|'.join(sorted(commands, key=len, reverse=True))})\b([^`\n&]*)", text.replace("\\\n", " ")
    ):
        known = {option for one in commands[name].params for option in one.opts}
        assert set(re.findall(r"(?<= )--[a-z-]+", rest)) <= known, name + rest


@pytest.mark.parametrize("name", GENERATED["PAGES"])
def test_the_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text() == GENERATED["PAGES"][name](), "run python docs/generate.py"
