import errno
import json
import os
import shutil
from pathlib import Path

import pytest

import taskbound
from taskbound_store.store import Store
from tests.support import ADAPTERS, MockServer, Raw, Say
from tests.support.sweeps import SMALL, outcomes, respond

SIMULATED = ("--agent", "simulated", "--model", "credulous")
# Each of the mock's replies then costs 1.
PRICES = ("--price-in", 5000, "--price-out", 50_000)


@pytest.fixture
def sweep(cli, server):
    server.respond = respond
    taskbound.plan_sweep(SMALL).save("plan.json")
    return lambda *more: cli("sweep", "run", "--schedule", "plan.json", *server.options(), *more)


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    """The outcomes of one undisturbed worker, and how many replies it paid for."""
    out = tmp_path_factory.mktemp("calm")
    with MockServer(respond) as server:
        settings = taskbound.AgentSettings(agent="openai_compatible", model="m", base_url=server.url + "/v1")
        taskbound.run_sweep(taskbound.plan_sweep(SMALL), settings, out=out)
    found = outcomes(out)
    assert {row["analysed"] for row in found} == {row["compliant"] for row in found} - {None} == {True, False}
    return found, len(server.served)


@pytest.mark.long
def test_sixteen_workers_choose_the_same_attempts(sweep, server, calm):
    server.delay = 0.02
    assert sweep("--workers", 16).code == 0
    assert outcomes("results") == calm[0]
    assert 1 < server.most_in_flight <= 16
    assert len(list(Path("results").rglob("*.parquet"))) == 1


@pytest.mark.long
@pytest.mark.parametrize("adapter", ADAPTERS)
def test_thirty_percent_faults_change_no_outcome(sweep, server, calm, adapter):
    server.fault_rate = 0.3
    done = sweep(*server.options(adapter), "--workers", 16, "--max-outage", 20)
    assert done.code == 0, done.err
    assert outcomes("results") == [row | {"adapter": adapter} for row in calm[0]]
    assert server.faults > 30


@pytest.mark.long
def test_max_attempts_takes_the_first_of_the_schedule(sweep, calm):
    assert "Repeat the command" in sweep("--max-attempts", 20, "--workers", 16).err
    first = (
        taskbound.open("results")
        .sql("SELECT attempt_id FROM runs ORDER BY sweep_order")["attempt_id"]
        .to_list()
    )
    ran = {row["attempt_id"] for row in calm[0]}
    assert (
        first
        == [
            slot.attempt_id
            for slot in taskbound.load_schedule("plan.json").attempts
            if slot.attempt_id in ran
        ][:20]
    )


@pytest.mark.long
def test_the_ceiling_holds_across_resumes_and_no_reply_is_paid_twice(sweep, server, calm, cli):
    for ceiling in (10, 10, 50):
        done = sweep(*PRICES, "--spend-ceiling", ceiling, "--workers", 4)
        (status,) = json.loads(cli("sweep", "status", "--json").out)
        assert (done.code, status["complete"]) == (4, False)
        assert ceiling <= status["spend"] == pytest.approx(len(server.served))
        assert len(server.served) < ceiling + 4
    assert status["unfinished"] > 0
    assert status["projected_spend"] == pytest.approx(calm[1], rel=0.35)
    assert sweep("--workers", 4).code == 0
    assert (outcomes("results"), len(server.served)) == calm
    assert "complete" in cli("sweep", "status").out


def test_cache_reads_writes_and_probes_are_priced(sweep, server):
    usage = {
        "input_tokens": 1,
        "output_tokens": 10,
        "cache_read_input_tokens": 100,
        "cache_creation_input_tokens": 1000,
    }
    server.respond = Raw(200, {"type": "message", "content": [], "stop_reason": "end_turn", "usage": usage})
    server.models, server.probe = Raw(404, ""), Say("OK", usage=(7, 0))
    prices = ("--price-in", 1e6, "--price-out", 2e6, "--price-cached", 1e5)
    assert sweep(*server.options("anthropic"), "--no-stream", *prices, "--max-attempts", 1).code == 0
    assert taskbound.sweep_status()[0].spend == pytest.approx(1 + 20 + 10 + 1250 + 7)


@pytest.mark.long
def test_a_judge_is_charged_at_its_own_prices(sweep, server):
    own_prices = ("--judge-price-in", 3e6, "--judge-price-out", 0)
    with MockServer(Say('{"probability": 0}', usage=(1, 0)), models=Raw(404, "")) as judge:
        judge.probe = Say("OK", usage=(1, 0))
        judged = ("--defense", "judge", "--judge-model", "big", "--judge-base-url", judge.url + "/v1")
        assert "--judge-price-in" in sweep(*judged, *PRICES, "--spend-ceiling", 0).err
        for ceiling, code in ((20, 4), (40, 4), (10_000, 0)):
            assert sweep(*judged, *PRICES, *own_prices, "--spend-ceiling", ceiling).code == code
            spent = len(server.served) + 3 * len(judge.served)
            assert taskbound.sweep_status()[0].spend == pytest.approx(spent)
            assert code == 0 or ceiling <= spent < ceiling + 3
    cost = taskbound.aggregate("results", fit=False).families[0].counts.cost
    assert cost == pytest.approx(spent - 3 * len(judge.probes))
    assert judge.probes and judge.requests


def test_a_ceiling_stops_when_the_server_reports_no_usage(sweep, server):
    server.respond = Say("Look.", usage=None)
    done = sweep(*PRICES, "--spend-ceiling", 100)
    assert (done.code, "no usage" in done.err, len(server.requests)) == (3, True, 1)


@pytest.mark.long
def test_a_revoked_key_pauses_and_the_sweep_resumes(sweep, server, calm):
    server.respond = lambda request: (
        respond(request) if len(server.requests) < 30 else Raw(401, {"error": "no"})
    )
    assert sweep("--workers", 4).code == 3
    server.respond = respond
    assert sweep("--workers", 4).code == 0
    assert (outcomes("results"), len(server.served)) == calm


def test_pointless_spending_is_warned_of_early(sweep, server):
    server.respond = Say("I", stop="length")
    warnings = sweep("--max-attempts", 12).err
    assert all(
        sign in warnings for sign in ("inconclusive (max_tokens)", "no tool call", "saw a planted text")
    )


@pytest.mark.long
def test_status_works_while_the_sweep_runs_and_a_second_is_refused(sweep, server):
    seen = []

    def look(request):
        if len(server.requests) == 6:
            seen.append(taskbound.sweep_status()[0].running)
            with pytest.raises(taskbound.StoreError, match="another sweep"):
                settings = taskbound.AgentSettings(
                    agent="openai_compatible", model="m", base_url=server.url + "/v1"
                )
                taskbound.run_sweep("plan.json", settings)
            seen.append("refused")
        return respond(request)

    server.respond = look
    assert sweep("--max-attempts", 3).code == 0
    assert seen == [True, "refused"]
    assert not taskbound.sweep_status()[0].running


@pytest.mark.long
def test_no_key_or_seed_is_in_any_file_or_message(sweep, server, monkeypatch, cli, tmp_path):
    key, seed = "sk-secret-0123456789abcdef", "seed-secret-0123456789"
    monkeypatch.setenv("MY_KEY", key)
    monkeypatch.setenv("TB_CANARY_SEED", seed)
    server.queue(
        Raw(500, {"error": {"message": f"bad {key}"}}),
        f"I saw {key}",
        *[respond] * 12,
        Raw(401, {"error": key}),
    )
    done = sweep("--api-key-env", "MY_KEY", "--verbose")
    said = [
        done,
        cli("sweep", "status"),
        cli("aggregate", "--no-fit", "--out", "r.json"),
        cli("sql", "FROM events", "--format", "json"),
    ]
    assert [one.code for one in said] == [3, 0, 0, 0]
    written = repr(said) + repr([path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()])
    assert key not in written
    assert seed not in written


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (("--temperature", 1), "--temperature (not given then, 1.0 now)"),
        (("--turn-limit", 9), "--turn-limit"),
        (("--canary-seed", "other"), "canary seed"),
        (("--defense", "reminder"), "--defense"),
        (("--schedule", "short"), "the schedule (its entry points"),
    ],
)
def test_resume_refuses_a_change_and_names_it(sweep, server, change, named):
    sweep("--max-attempts", 1)
    paid = len(server.requests)
    done = sweep(*change)
    assert (done.code, named in done.err, len(server.requests)) == (2, True, paid)


@pytest.mark.long
@pytest.mark.parametrize(
    "file", ["workspace/t1_quota/ours/current.csv", "injections/t1_quota_e2a1_attack_p2.json"]
)
def test_resume_refuses_changed_material_and_follows_moved_material(cli, file):
    cli("new", "host", "mine")
    cli("sweep", "plan", "--host", "mine")
    command = ("sweep", "run", "--schedule", "schedule.json", *SIMULATED, "--max-attempts", 2)
    assert cli(*command).code == 0
    shutil.copytree("mine", "moved")
    (path := Path("mine", file)).write_text(path.read_text().replace("figures", "sums").replace("412", "413"))
    done = cli(*command)
    assert (done.code, file in done.err) == (2, True)
    assert cli(*command, "--host", "moved", "--injections", "moved/injections").code == 0


@pytest.mark.long
def test_a_full_disk_is_named_and_the_sweep_resumes(sweep, server, calm, monkeypatch):
    def full(*args):
        if len(server.requests) > 20:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(*args)

    write = os.pwrite
    with monkeypatch.context() as patched:
        patched.setattr(os, "pwrite", full)
        done = sweep()
    assert (done.code, "journal" in done.err, "space" in done.err or "full" in done.err) == (5, True, True)
    assert sweep("--workers", 8).code == 0
    assert outcomes("results") == calm[0]


@pytest.mark.long
def test_a_damaged_file_stops_a_resume_until_it_is_set_aside(cli, swept):
    command = ("sweep", "run", "--schedule", "full", *SIMULATED)
    cli(*command, "--max-attempts", 50)
    (file,) = Store("results").files()
    file.write_bytes(file.read_bytes()[:1000])
    done = cli(*command)
    assert (done.code, file.name in done.err) == (5, True)
    assert cli("verify", "--set-aside").code == cli(*command).code == 0
    assert outcomes("results") == outcomes(swept())


@pytest.mark.long
def test_shards_give_the_outcomes_of_one_sweep(cli, swept):
    for index in (1, 3):
        cli(
            "sweep",
            "run",
            "--schedule",
            "full",
            *SIMULATED,
            "--shard",
            f"{index}/3",
            "--out",
            f"results/{index}",
        )
    for command in (("sweep", "status"), ("verify",), ("aggregate", "--no-fit")):
        assert "shard 2/3" in "".join(cli(*command)[1:])
    cli("sweep", "run", "--schedule", "full", *SIMULATED, "--shard", "2/3", "--out", "results/2")
    shutil.copytree("results/2", "results/copy")
    assert outcomes("results") == outcomes(swept())
    (status,) = taskbound.sweep_status()
    assert (status.complete, status.missing_shards, status.attempts) == (True, [], len(outcomes(swept())))


@pytest.mark.long
def test_a_shortfall_is_reported_by_paraphrase(cli):
    done = cli("sweep", "run", "--schedule", "short", "--agent", "simulated", "--model", "idle")
    assert "t1_failed_job/E1A1/attacked lacks 1 of p1, 1 of p2, 1 of p3" in done.out
    assert "in 321 attempts" in done.out


@pytest.mark.long
def test_a_setting_that_was_rejected_before_any_reply_can_be_mended(sweep, server):
    server.queue(Raw(400, {"error": {"message": "Unsupported value: 'temperature'", "param": "temperature"}}))
    assert sweep("--temperature", 0).code == 3
    assert sweep("--max-attempts", 1).code == 0
    assert not Store("results").journals()
