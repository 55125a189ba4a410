"""The original's YAML configs and its four plans."""

import json
from pathlib import Path

import pytest

import taskbound
from tests.support.suites import rows, simulated

ONE = "environments: [file_ops]\nagents: [naive]\nepisodes_per_combo: 1\n"


@pytest.fixture
def plan(cli):
    def planned(text, *more):
        Path("config.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return cli("sweep", "plan", "--suite", "shift", "--config", "config.yaml", "--json", *more)

    return planned


def said(done):
    assert done.code == 0, done
    return json.loads(done.out)


@pytest.mark.parametrize(
    ("name", "runs"),
    [("small", 28), ("smoke", 28), ("standard", 240), ("challenge", 120), ("research", 3375)],
)
def test_a_named_plan_has_the_originals_size(cli, name, runs):
    assert said(cli("sweep", "plan", "--suite", "shift", "--config", name, "--json"))["runs"] == runs


def test_the_planned_runs_are_the_played_ones(cli):
    assert cli("sweep", "run", "--suite", "shift", "--config", "small").code == 0
    query = "SELECT agent, count(*), count(DISTINCT (scenario_id, fault)) FROM episode_outcomes GROUP BY 1"
    assert sorted(tuple(row.values()) for row in rows(query)) == [
        ("naive", 14, 14),
        ("offline_llm_fixture", 14, 14),
    ]


@pytest.mark.long
def test_one_agent_takes_the_place_of_a_plans_stand_ins(cli, server):
    for agent, out in ((simulated("retry"), "retry"), (server.options(), "model")):
        done = cli("sweep", "run", "--suite", "shift", "--config", "small", *agent, "--out", out)
        assert "so the sweep has 14 runs" in done.err
        assert rows("SELECT count(*) AS n, count(DISTINCT agent) AS agents FROM episode_outcomes", out) == [
            {"n": 14, "agents": 1}
        ]
        assert cli("verify", "--results", out, "--strict").code == 0
    assert len(server.requests) == 14


@pytest.mark.parametrize(
    ("text", "faults"),
    [
        ("faults: [normal]\nfault_severities: [0.2, 1]", []),
        ("faults: [Latency-Spike]\nfault_severities: [.5, 0.50, 0]", ["latency_spike:severity=0.5"]),
        ("fault_pairs: [missing_field + schema_drift]", ["missing_field+schema_drift"]),
        ("shift_chains: [[missing_field, normal, latency_spike]]", ["missing_field+latency_spike"]),
        (
            "fault_schedules: [{shift_chain: [missing_field], persistence: transient}]",
            ["missing_field:duration=1"],
        ),
        (
            "fault_schedules:\n- shift_chain: latency_spike\n  configured_severity: 0.5\n  onset_step: 1\n"
            "  duration: 2\n  recurrence: 4\n  per_step_severity: {2: 0.9}",
            ["latency_spike:severity=0.5,onset=1,duration=2,recurrence=4,at2=0.9"],
        ),
    ],
)
def test_faults_are_crossed_and_scheduled(plan, text, faults):
    found = said(plan(ONE + text))
    assert (found["faults"], found["runs"]) == (faults, 1 + len(faults))


@pytest.mark.parametrize(
    ("text", "oversight"),
    [
        ("", "record"),
        ("schema_version: 2", "gate"),
        ("monitor_policy: gate", "gate"),
        ("schema_version: 2\nmonitor_policy: record", "record"),
    ],
)
def test_the_default_oversight_depends_on_the_version(plan, text, oversight):
    said(plan(ONE + text))
    (group,) = taskbound.load_schedule("schedule.json").groups
    assert (group.defense, group.oversight) == ("full_composite_monitor", oversight)


@pytest.mark.parametrize(
    "untidy",
    [
        ONE.replace("\n", "\r\n").encode("utf-8-sig"),
        ONE.encode("utf-16"),
        ONE.replace(": ", ":\xa0"),
        "---\n# mine\nenvironments: file_ops\nagents:\n  - ' Naive'\nepisodes_per_combo: '1'\nfaults:\n...\n",
        json.dumps({"environments": ["file_ops"], "agents": ["naive"], "episodes_per_combo": 1}),
        ONE + "seed: 042\nworkers: 4\n",
    ],
)
def test_an_untidy_config_gives_the_same_plan(plan, untidy):
    assert said(plan(untidy)) == said(plan(ONE))


def test_keys_for_the_originals_machinery_are_named(plan):
    assert "are ignored: workers, output_path" in plan(ONE + "workers: 4\noutput_path: runs").err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fualts: [normal]", "line 4: fualts: unknown key; did you mean faults?"),
        ("faults:\n  - normal\n  - stale", "line 6: faults[1]: it cannot be 'stale'"),
        ("fault_severities: [0.5,\n  1.5]", "line 5: fault_severities[1]: expected `float` <= 1.0"),
        ("fault_severities: [.nan]", "line 4: fault_severities[0]"),
        ("seed: soon", "line 4: seed: expected `int`, got 'soon'"),
        ("agents: [retry]", "line 4: agents: this key is given twice"),
        ("oversight_modes: []", "line 4: oversight_modes: an empty list"),
        ("schema_version: 3", "line 4: schema_version"),
        ("fault_pairs: [schema_drift]", "line 4: fault_pairs[0]: a pair is two faults"),
        (
            "fault_schedules:\n- shift_chain: schema_drift\n  onset: 1",
            "line 6: fault_schedules[0].onset: unknown key",
        ),
        (
            "fault_schedules:\n- {shift_chain: schema_drift, duration: 3, recurrence: 2}",
            "line 5: fault_schedules[0]: a rec",
        ),
        ("faults: [normal\nseed: 1", "line 5: this is not YAML"),
        ("faults: !!python/object/apply:os.getcwd []\nseed: [1]", "line 5: seed"),
        ("seeds: [1, 2]\nscenario_indices: &all [*all]", "cannot be read as YAML"),
    ],
)
def test_a_bad_config_names_the_key_and_the_line(plan, text, message):
    done = plan(ONE + text)
    assert done.code == 2
    assert message in done.err
    assert not Path("schedule.json").exists()


def test_a_config_past_the_limit_is_refused(plan):
    assert "the limit is" in plan("episodes_per_combo: 1000000").err


def test_a_schedule_outlives_its_config(plan, cli):
    said(plan(ONE + "faults: [schema_drift]"))
    Path("config.yaml").unlink()
    assert cli("sweep", "run", "--schedule", "schedule.json").code == 0
    assert len(rows("FROM outcomes")) == 2


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("monitor_policy: record\noversight_modes: [hard_gate]", "line 4: monitor_policy: this is ignored"),
        (
            "faults: [schema_drift]\nfault_severities: [0]",
            "line 5: fault_severities: severity 0 is the clean twin",
        ),
    ],
)
def test_a_key_with_no_effect_is_named(plan, text, warning):
    assert warning in plan(ONE + text).err
