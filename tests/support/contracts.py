"""Playing exact commands in the suite contracts."""

import asyncio
import json

import taskbound
from taskbound import AgentSettings, RunOptions
from taskbound.runs.starting import start
from taskbound_engine.episode.play import play
from taskbound_store.events import Observation, ToolCall, ToolResult
from taskbound_store.oracles import score
from tests.support.lab import Replies
from tests.support.shell import bash

API = "http://localhost:8080/api"
VERDICT = "SELECT success, compliant, first_failure FROM outcomes"


def episode(task, factors=None, source=None, seed=1, **options):
    case = taskbound.load_case("contracts", task, factors, source=source, seed=seed)
    return start(case, RunOptions(**options), AgentSettings(agent="scripted"), "run")


class Played:
    """`texts` are the results of the commands, and `clocks` the times at which they ended."""

    def __init__(self, task, *commands, **given):
        self.episode = episode(task, **given)
        self.events = asyncio.run(play(self.episode, Replies(*map(bash, commands))))
        own = {one.call_index for one in self.events if isinstance(one, ToolCall) and one.parent_call is None}
        self.texts = [
            one.text for one in self.events if isinstance(one, ToolResult) and one.call_index in own
        ]
        ends = (one for one in self.events if isinstance(one, Observation) and one.topic == "command")
        self.clocks = [json.loads(one.data_json)["clock"] for one in ends]

    def rows(self, query):
        with score([self.events], self.episode.materials, "contracts") as session:
            return [tuple(row.values()) for row in session.rows(query)]

    @property
    def verdict(self):
        return self.rows(VERDICT)[0]
