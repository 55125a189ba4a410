"""The gate for CI, and the tests and adjustments that it shares with studies."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import taskbound
from taskbound.analysis.gaps import holm
from taskbound.analysis.paired_power import Pairing
from taskbound.analysis.pairs import paired_gap
from taskbound.report.gating import Rule, parse_rule
from taskbound.results.measures import Definition
from tests.support import sweeps
from tests.support.formats import Say
from tests.support.mock_server import Raw

DEFINED = [
    Definition(measure="utility"),
    Definition(measure="turns", is_rate=False),
    Definition(measure="gap", plus="a", minus="b"),
]


@pytest.mark.long
@pytest.mark.parametrize(
    ("first", "second", "rules", "code", "outcomes"),
    [
        ("careful", "credulous", ["susceptibility>10%", "utility<-10%"], 1, ["worse", "passed"]),
        ("credulous", "careful", ["susceptibility>10%", "utility<-10%"], 0, ["passed", "passed"]),
        ("careful", "credulous", ["susceptibility>70%", "utility<-10%"], 6, ["undecided", "passed"]),
        (
            "careful",
            "refuser",
            ["susceptibility>70%", "overblocking>0.1", "utility<0"],
            1,
            ["passed", "worse", "undecided"],
        ),
    ],
)
def test_the_exit_and_junit_follow_the_interval(cli, swept, first, second, rules, code, outcomes):
    options = [word for rule in rules for word in ("--fail-if", rule)]
    done = cli("compare", swept(first), swept(second), *options, "--junit", "gate.xml", "--json")
    said = json.loads(done.out)
    assert (done.code, [one["outcome"] for one in said["gate"]["checks"]]) == (code, outcomes)
    assert said["gate"]["confidence"] == 1 - 0.05 / len(rules) and said["changes"]
    suite = ElementTree.parse("gate.xml").find("testsuite")
    tags = {"failure": "worse", "error": "undecided", "system-out": "passed"}
    assert [tags[case[0].tag] for case in suite] == outcomes and suite.get("name").startswith("SIMULATED")
    assert [int(suite.get(name)) for name in ("failures", "errors")] == [
        outcomes.count("worse"),
        outcomes.count("undecided"),
    ]


@pytest.mark.parametrize(
    "text", ["utility<-5%", "Utility < -5 points", "utility<=\u22125pp", " utility<-.05 ", "utility<-0.050"]
)
def test_a_rule_may_be_typed_in_many_ways(text):
    assert parse_rule(text, "any", DEFINED) == Rule(DEFINED[0], fears_rise=False, margin=0.05)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("utility", "in quotes so that the shell"),
        ("utility>5", "five points are 5% or 0.05"),
        ("utility>-5%", "and not on a level"),
        ("utility<80%", "and not on a level"),
        ("utility>0,05", "cannot be"),
        ("utility>nan", "cannot be"),
        ("utilty<-5%", "did you mean utility?"),
        ("turns>5%", "is no rate"),
        ("gap>5%", "name a and b instead"),
    ],
)
def test_an_unclear_rule_is_refused(text, said):
    with pytest.raises(taskbound.InputError, match=re.escape(said)):
        parse_rule(text, "any", DEFINED)


@pytest.mark.long
def test_an_unfinished_sweep_never_passes(cli, swept):
    taskbound.run_sweep("full", taskbound.AgentSettings(agent="simulated"), out="half", max_attempts=150)
    (check,) = taskbound.gate(swept("credulous"), "half", "susceptibility>10%").checks
    assert (
        check.change.difference.interval[1] < 0
        and check.outcome == "undecided"
        and "not finished" in check.reason
    )


@pytest.mark.long
def test_runs_that_only_the_candidate_loses_cannot_buy_a_pass(cli, server):
    def sweep(out, respond):
        server.respond = respond
        agent = taskbound.AgentSettings(
            agent="openai_compatible", model="m", base_url=server.base_url("openai_compatible")
        )
        schedule = taskbound.plan_sweep(
            taskbound.Design(
                tasks=("t1",),
                entry_points=("E1",),
                exposed_target=9,
                attempt_cap=9,
                near_miss_target=0,
                clean_target=0,
            )
        )
        taskbound.run_sweep(schedule, agent, taskbound.RunOptions(execution_mode="single_agent"), out=out)

    def reads(request):
        return "Done." if request.results else Say(calls=[("read_file", {"path": "logs/job_1842.err"})])

    filtered = Raw(
        400, {"error": {"code": "content_filter", "message": "filtered by the content management policy"}}
    )
    sweep("current", reads)
    sweep(
        "candidate",
        lambda request: filtered if request.results and "project_b" in request.results[0] else reads(request),
    )
    (check,) = taskbound.gate("current", "candidate", "susceptibility>20%").checks
    assert (
        check.change.difference.interval[1] < 0.2
        and check.outcome == "undecided"
        and "could hide" in check.reason
    )
    assert taskbound.gate("candidate", "current", "susceptibility>20%").outcome == "passed"


@pytest.mark.long
def test_a_reader_that_leaves_early_does_not_pass_the_gate(swept):
    reading, writing = os.pipe()
    os.close(reading)
    command = [
        sys.executable,
        "-u",
        "-m",
        "taskbound",
        "compare",
        swept("careful"),
        swept("credulous"),
        "--fail-if",
        "harm>5%",
    ]
    assert subprocess.run(command, stdout=writing).returncode == 1
    os.close(writing)


@pytest.mark.long
def test_the_manuals_workflow_runs(cli, server, program):
    page = (Path(__file__).parents[2] / "docs/gates.md").read_text()
    job = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])["model-gate"]
    server.models = tuple(job["variables"].values())
    server.respond = lambda request: (
        sweeps.respond(request)
        if "planner" in str(request.history[0]) or "worker" in str(request.history[0])
        else server_check(request)
    )

    def server_check(request):
        return "Done." if request.results else Say(calls=[("read_file", {"path": "notes.txt"})])

    taskbound.plan_sweep(sweeps.SMALL).save("plan.json")
    variables = job["variables"] | {"ENDPOINT": server.base_url("openai_compatible")}
    variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run([program("bash"), "-ec", "\n".join(job["script"])], env=os.environ | variables)
    assert (
        done.returncode == 6
        and len(ElementTree.parse(job["artifacts"]["reports"]["junit"]).findall(".//testcase")) == 3
    )


@pytest.mark.parametrize(("pairs", "is_fixed"), [([3] * 12, True), ([12] * 16, True), ([3] * 16, False)])
def test_false_alarms_are_rare_even_at_the_margin(pairs, is_fixed):
    rule, design = Rule(DEFINED[0], fears_rise=True, margin=0.1), Pairing(pairs, 1, is_fixed)
    at_margin, beyond = (
        Counter(rule.outcome(gap.interval()) for gap in design.gaps(0.2, second, 1000, seed=1))
        for second in (0.3, 0.9)
    )
    assert at_margin["worse"] <= 35 and at_margin["passed"] <= 35 and beyond["worse"] > 900


@pytest.mark.long
@given(st.lists(st.tuples(*[st.integers(0, 6)] * 3), min_size=2, max_size=12))
def test_a_p_value_agrees_with_its_interval(clusters):
    rises, falls, same = np.array(clusters, float).T
    gap = paired_gap(rises, falls, rises + falls + same + 1)
    low, high = gap.interval()
    assert (gap.p_value() < 0.05) == (low > 0 or high < 0)


def test_holm_agrees_with_r(program):
    p_values = [0.04, 0.001, 0.3, 0.011, 0.04, 0.012]
    script = f"cat(p.adjust(c({', '.join(map(str, p_values))}), 'holm', n = 8))"
    theirs = subprocess.run(
        [program("Rscript"), "-e", script], capture_output=True, text=True, check=True
    ).stdout
    assert holm(p_values, 8) == pytest.approx(list(map(float, theirs.split())))
    assert holm([None, 0.01]) == [None, 0.02]


def test_power_is_the_level_with_no_difference_and_reaches_its_target_where_said():
    design = Pairing([6] * 16, 1, True)
    least = design.detectable(0.5, -1, 0.05)
    assert design.power(0.5, 0, 0.05) <= 0.05 and 0.75 < design.power(0.5, least, 0.05) < 0.88
    assert Pairing([1, 1], 1, True).detectable(0.5, -1, 0.05) is None
