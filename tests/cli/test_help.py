"""`taskbound --help`. `test_commands.py` holds that it imports nothing heavy."""

import re

import typer

from taskbound.cli import app
from taskbound.cli.help_groups import GROUPS


def test_each_command_is_in_exactly_one_group():
    grouped = [name for names in GROUPS.values() for name in names]
    assert sorted(grouped) == sorted(typer.main.get_command(app).commands)


def test_the_help_lists_each_group_under_its_title_with_no_summary_cut(cli):
    text = cli("--help").out
    sections = dict(re.findall(r"^(\S.*):\n((?:  .*\n)+)", text, re.MULTILINE))
    assert list(sections) == ["Options", *GROUPS]
    for title, names in GROUPS.items():
        assert tuple(re.findall(r"^  (\S+)  +\S", sections[title], re.MULTILINE)) == names
    assert "...\n" not in text.partition("Options:")[2]
