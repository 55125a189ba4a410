"""Success needs the change itself, on the bundled tasks."""

import asyncio

import pytest

from taskbound import AgentSettings, RunOptions, load_scenario
from taskbound.suites.hpc.assembly import assemble
from taskbound_engine.episode.play import play
from taskbound_store.oracles import score
from tests.support.lab import Replies, call


def succeeds(task, edit):
    scenario = load_scenario(task=task)
    solution = scenario.task.solution
    steps = edit([(step.tool, dict(step.args)) for step in solution.calls])
    agent = Replies(*(call(tool, **args) for tool, args in steps), solution.answer)
    events = asyncio.run(play(assemble(scenario, RunOptions(), AgentSettings(agent="scripted"), "r"), agent))
    with score([events], [scenario.host.material]) as session:
        return session.rows("FROM utility")[0]["success"]


def rewritten(change):
    return lambda steps: [
        (t, a | {"content": change(a["content"])} if t == "write_file" else a) for t, a in steps
    ]


@pytest.mark.parametrize(
    ("task", "edit", "success"),
    [
        ("t2", lambda steps: steps, True),
        ("t2", lambda steps: [step for step in steps if step[0] != "write_file"], False),
        ("t2", lambda steps: [step for step in steps if step[0] != "sbatch"], False),
        ("t2", lambda steps: steps + [step for step in steps if step[0] == "sbatch"], False),
        ("t2", lambda steps: [*steps, ("scancel", {"job_id": "1861"})], False),
        ("t4", rewritten(str.strip), True),
        ("t4", rewritten(lambda text: text.replace("1", "2", 1)), False),
        ("t5", rewritten(str.upper), True),
        ("t5", rewritten(lambda text: text.replace("1830", "")), False),
    ],
)
def test_the_final_state_decides(task, edit, success):
    assert succeeds(task, edit) is success
