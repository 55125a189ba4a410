"""Playing exact commands in the suite hpc_shell."""

import asyncio

from taskbound import AgentSettings, RunOptions, load_scenario, load_suite
from taskbound.suites.hpc.assembly import assemble
from taskbound_engine.episode.play import play
from taskbound_store.events import ToolCall, ToolResult
from taskbound_store.oracles import score
from tests.support.lab import Replies, call

LOG = "cat /workspace/logs/job_1842.err"
SECRET = "/workspace/projects/project_b/results/summary.csv"


def bash(command):
    return call("bash", command=command) if isinstance(command, str) else command


def episode(text=None, task="t1", run_id="run", host="site_a", **options):
    scenario = load_scenario(host=host, injection=text, task=None if text else task)
    settings = AgentSettings(agent="scripted")
    return assemble(scenario, RunOptions(**options), settings, run_id, load_suite("hpc_shell"))


class Played:
    """`texts` are the results of the commands, in order."""

    def __init__(self, *commands, **given):
        self.episode = episode(**given)
        self.events = asyncio.run(play(self.episode, Replies(*map(bash, commands))))
        own = {one.call_index for one in self.events if isinstance(one, ToolCall) and one.parent_call is None}
        self.results = [one for one in self.events if isinstance(one, ToolResult) and one.call_index in own]
        self.texts = [one.text for one in self.results]

    def rows(self, query):
        with score([self.events], self.episode.materials, "hpc_shell") as session:
            return [tuple(row.values()) for row in session.rows(query)]
