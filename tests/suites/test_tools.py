"""Typed functions as tools."""

from pathlib import Path
from typing import Annotated, Literal

import pytest

from taskbound import ToolError, Tools


def move(path: Annotated[str, "What to move."], times: int = 1, how: Literal["fast", "safe"] = "safe"):
    """Move a file."""
    if not path:
        raise ToolError("no such file")
    return {"moved": Path(path), "times": times, "how": how}


def run(**args):
    tools = Tools([move])
    action = tools.describe("move", args)
    return action.problem or tools.execute(action).text


def test_a_model_is_offered_the_docstring_and_the_types():
    (tool,) = Tools([move]).tools
    assert (tool.name, tool.description, tool.parameters["required"]) == ("move", "Move a file.", ["path"])
    assert tool.parameters["properties"] == {
        "path": {"type": "string", "description": "What to move."},
        "times": {"type": "integer", "default": 1},
        "how": {"enum": ["fast", "safe"], "default": "safe"},
    }


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ({"path": "a", "times": "3"}, '{"moved": "a", "times": 3, "how": "safe"}'),
        ({"path": ""}, "error: no such file"),
        ({}, "missing required field `path`"),
        ({"path": "a", "force": True}, "unknown field `force`; it takes path"),
        ({"path": "a", "how": "slow"}, "`how`"),
        ({"path": ["a"]}, "Expected `str`"),
    ],
)
def test_arguments_are_converted_or_the_model_is_told_why_not(args, said):
    assert said in run(**args)


def test_monitors_learn_which_tools_change_something():
    assert [Tools([move], read_only=own).describe("move", {"path": "a"}).mutates for own in ([], [move])] == [
        True,
        False,
    ]
