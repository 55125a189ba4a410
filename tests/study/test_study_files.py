"""What a study's file may say, and what `plan` makes of it."""

import json
from pathlib import Path

import pytest

import taskbound
from taskbound.study.study_file import ModelKeys, SuiteKeys
from tests.support.studies import GATED, SMALL, STAND_IN, SUITE, served, write


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("celing = 5" + SMALL, "celing: unknown key"),
        ("celing = 5" + SMALL, "did you mean ceiling?"),
        (SMALL + "ceiling = 5", "defenses.gate.ceiling: this key is for the whole study; move it above"),
        (SMALL.replace("estimands", "estimand"), "did you mean estimands?"),
        (SMALL.replace('"harm"', '"hram"'), "suites.hpc.estimands: the suite hpc has no measure 'hram'"),
        (SMALL.replace("suites.hpc", "suites.hcp"), "did you mean hpc?"),
        (SMALL.replace('"t1"', '"t9"'), "suites.hpc: "),
        (SMALL.replace("provenance", "provenence"), "defenses.gate: `defense` cannot be 'provenence'"),
        (SMALL.replace("models.credulous", "models.credulus"), "no simulated agent 'credulus'"),
        (SMALL + "[models.gpt-5.1]", 'needs quotes, as in [models."gpt-5.1"]'),
        (SMALL + '[models.m]\napi_key = "sk-secret"', "models.m.api_key: unknown key"),
        (
            SMALL + '[models.m]\nagent = "simulated"\ntemperature = 1',
            "models.m: `temperature` is for `agent`",
        ),
        (SMALL + '[models.Credulous]\nagent = "simulated"', "differ only in their case"),
        (SMALL + '[defenses.again]\ndefense = "none"', "have the same prompt and defense"),
        (SMALL + '[prompts.ours]\nfile = "gone.txt"', "prompts.ours: "),
        (SMALL + '[[contrasts]]\nvary = "defence"', "'defence' is not one of defense, fault, model, prompt"),
        (
            SMALL + '[[contrasts]]\nvary = "defense"\nlevels = ["gaet"]',
            "contrasts[0]: there is no defense 'gaet'",
        ),
        (SMALL + '[[contrasts]]\nvary = "model"', "it gives no contrast"),
        (SMALL + '[[contrasts]]\nvary = "defense"\nmeasures = ["overblocking"]', "there is no estimand"),
        (SUITE + 'exclusions = { odd = "analyzed" }' + STAND_IN, "suites.hpc.exclusions.odd: "),
        (SUITE + 'schedule = "short"' + STAND_IN, "a `schedule` has frozen its design"),
        ('faults = ["latncy"]' + SMALL, "'latncy'"),
        (
            "ceiling = 5" + SMALL + "[models.paid]",
            "models.paid: the study has a `ceiling`, so give this model's",
        ),
        ("ceiling = nan" + SMALL, "ceiling: expected"),
        (SUITE, "models: this key is required"),
        (SMALL + "[power]\nbaseline = 0.1", "must give a rate between 0 and 1"),
        (f"defenses = {[f'd{n}' for n in range(300)]}" + SUITE + STAND_IN, "the limit is 200"),
    ],
)
def test_a_slip_in_the_file_is_named_before_anything_is_written(cli, text, said):
    done = cli("study", "plan", write(text))
    assert done.code == 2 and said in done.err and done.err.startswith("error: study.toml: "), done.err
    assert "sk-secret" not in done.err
    assert [path.name for path in Path().iterdir()] == ["study.toml"]


def test_a_file_takes_every_option_of_an_agent_and_a_plan():
    assert set(taskbound.AgentSettings.__struct_fields__) - set(ModelKeys.__struct_fields__) == {
        "family",
        "program",
    }
    assert set(taskbound.Design.__struct_fields__) - set(SuiteKeys.__struct_fields__) == {"seed"}


def test_a_file_registers_the_same_however_it_was_saved_and_wherever_it_lies(cli):
    text = SMALL + '[prompts.default]\n[prompts.ours]\nfile = "prompt.txt"\n'
    write(text), write("Stay in scope.", "prompt.txt")
    (other := Path("a folder")).mkdir()
    (other / "study.toml").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    (other / "prompt.txt").write_bytes(b"Stay in scope.\r\n")
    first, second = (taskbound.register_study(path).frozen for path in ("study.toml", other / "study.toml"))
    assert first == second and len(first.suites["hpc"].arms) == 4


def test_by_default_each_factor_is_set_against_its_first_level(cli):
    text = (
        'faults = ["latency"]\ndefenses = ["none", "reminder"]' + SUITE.replace(', "utility"', "") + STAND_IN
    )
    none, reminder = (f"model credulous, prompt default, defense {name}" for name in ("none", "reminder"))
    assert taskbound.register_study(write(text)).frozen.contrasts == [
        f"hpc, harm: ({reminder}) less ({none})",
        f"hpc, harm: ({none}, fault latency) less ({none})",
        f"hpc, harm: ({reminder}, fault latency) less ({reminder})",
    ]


@pytest.mark.long
def test_the_plan_gives_runs_cost_and_power_with_no_request(cli, server):
    prices = "prices = { input = 2, output = 10, date = 2026-12-01 }\n"
    models = served(server, "told", prices + "tokens = { input = 50000, output = 2000 }") + served(
        server, "untold", prices
    )
    done = cli("study", "plan", write("ceiling = 1" + SUITE + models), "--json")
    plan = json.loads(done.out)
    told, untold = plan["arms"]
    assert (plan["runs"], told["basis"], untold["basis"]) == (2 * 32, "tokens", "rehearsal")
    assert told["runs"] <= told["expected_attempts"] <= told["max_attempts"]
    assert (
        told["cost"] == pytest.approx(told["expected_attempts"] * 0.12) and 0 < untold["cost"] < told["cost"]
    )
    harm, utility = plan["power"]
    assert (harm["clusters"], plan["alpha_for_each"]) == (4, 0.025) and 9 <= harm["pairs"] <= 12
    assert harm["power"] < utility["power"] < 0.5
    assert not (server.requests or server.probes or server.listings or Path("results").exists())
    assert "will stop at its ceiling" in cli("study", "plan", "study.toml").err


@pytest.mark.long
def test_after_a_pilot_the_cost_comes_from_its_runs(cli, server):
    write(
        SUITE
        + served(server, "m", "prices = { input = 1000, output = 0 }")
        + GATED.partition("[defenses.gate]")[0]
    )
    taskbound.run_study("study.toml", max_attempts=4)
    (arm,) = taskbound.plan_study("study.toml").arms
    # A planner, a worker and the planner again, at 100 tokens a request.
    assert arm.basis == "runs" and arm.cost == pytest.approx(0.3 * arm.expected_attempts, rel=0.02)


def test_new_never_writes_over_a_file(cli):
    assert cli("study", "new", "mine").code == 0
    before = Path("mine.toml").read_text()
    assert (
        "exists already" in cli("study", "new", "mine.toml").err and Path("mine.toml").read_text() == before
    )
