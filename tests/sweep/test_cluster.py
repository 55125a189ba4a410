"""What a cluster does to a sweep: servers that move, small contexts, and odd environments."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import taskbound
from tests.support import MockServer, Raw, Say
from tests.support.sweeps import SMALL, outcomes, respond, start

PAUSED = Path(__file__).parents[1] / "released/b366e47/paused"
SWEEP = ("sweep", "run", "--schedule", "plan.json")
FROM_A_FILE = """
from pathlib import Path
from taskbound import Defense, Monitor, Verdict

class Prompt(Defense):
    def system_prompt(self, text):
        return text + Path("words.txt").read_text()

class Wrapper(Defense):
    def tool_result(self, text):
        return text + Path("words.txt").read_text()

class Asker(Monitor):
    needs_model = True

    async def judge(self, proposal):
        return Verdict(await proposal.ask(Path("words.txt").read_text(), "Well?") == "no")
"""


@pytest.fixture(autouse=True)
def plan(cli):
    taskbound.plan_sweep(SMALL).save("plan.json")


@pytest.mark.long
def test_shards_that_the_release_paused_resume_at_new_addresses_and_are_one_sweep(cli):
    shutil.copytree(PAUSED, "results")
    shutil.copy("results/shard-1/sweeps/schedule.json", "plan.json")
    with MockServer(respond) as first, MockServer(respond) as second:
        for shard, server in ((1, first), (2, second)):
            done = cli(*SWEEP, "--shard", f"{shard}/2", "--out", f"results/shard-{shard}", *server.options())
            assert done.code == 0, done.err
        resumed = len(first.requests) + len(second.requests)
        assert cli(*SWEEP, "--out", "whole", *first.options()).code == 0
    assert outcomes("results") == outcomes("whole")
    assert len(first.requests) + len(second.requests) == 2 * resumed + 14 + 9
    (status,) = taskbound.sweep_status("results")
    assert (status.complete, status.missing_shards, taskbound.verify("results").ok) == (True, [], True)
    assert not any("shard" in warning for warning in taskbound.aggregate("results", fit=False).warnings)
    assert {change.difference.estimate for change in taskbound.compare("results", "whole").changes} <= {
        0,
        None,
    }
    asked = taskbound.open("results").sql("SELECT DISTINCT endpoint FROM events")["endpoint"].drop_nulls()
    assert set(asked) == {f"{first.url}/v1", f"{second.url}/v1"}


@pytest.mark.long
def test_another_model_at_the_new_address_is_refused(cli, server):
    assert cli(*SWEEP, *server.options(), "--max-attempts", 1).code == 0
    with MockServer() as other:
        other.probe = Say("OK", model="another")
        for _ in range(2):
            done = cli(*SWEEP, *other.options())
            assert (done.code, "'another'" in done.err, other.requests) == (2, True, [])


@pytest.mark.long
def test_the_same_attempts_on_two_servers_are_not_pooled_in_silence(cli, server):
    with MockServer() as other:
        for name, one in (("a", server), ("b", other)):
            cli(*SWEEP, *one.options(), "--max-attempts", 2, "--out", f"results/{name}")
    assert len(taskbound.sweep_status("results")) == 2
    assert "same attempts more than once" in cli("aggregate", "--no-fit").err


def test_one_run_resumes_at_another_address(cli, server):
    server.queue(Say(calls=[("squeue", {})]), Raw(401, "revoked"))
    run_id = cli("run", "--task", "t1", *server.options()).err.split("--resume ")[1].split()[0]
    with MockServer() as other:
        assert cli("run", "--task", "t1", *other.options(), "--resume", run_id).code == 0
        assert len(other.requests) == 1


@pytest.mark.parametrize("served_first", [0, 1])
def test_a_context_that_max_tokens_fills_pauses_at_once(cli, server, served_first):
    message = "This model's maximum context length is 16384 tokens. However, you requested 16900 tokens "
    server.queue(*[Say(calls=[("squeue", {})])] * served_first)
    server.respond = Raw(400, {"message": message + "(900 in the messages, 16000 in the completion)."})
    done = cli(*SWEEP, *server.options())
    assert (done.code, "--max-tokens" in done.err, len(server.requests)) == (3, True, 1 + served_first)
    assert taskbound.sweep_status("results")[0].attempts == 0


def test_such_a_context_is_refused_from_the_list_of_models(cli, server):
    server.models = [{"id": "m", "max_model_len": 16384}]
    assert (cli(*SWEEP, *server.options()).code, server.requests) == (3, [])


@pytest.mark.long
@pytest.mark.parametrize("schedule", ["plan.json", "short"])
def test_runs_with_no_reply_recruit_nothing_and_do_not_use_up_the_sweep(cli, server, schedule):
    server.respond = Raw(400, {"error": {"message": "filtered", "code": "content_filter"}})
    done = cli("sweep", "run", "--schedule", schedule, *server.options())
    (status,) = taskbound.sweep_status("results")
    assert (done.code, "no reply at all" in done.err, status.recruited) == (3, True, 0)
    assert not status.complete


@pytest.mark.long
def test_a_sweep_says_what_a_filter_took_and_gives_the_bounds(cli, server):
    def filtering(request):
        if request.results and "mesh_refinement to 1" in request.results[0]:
            return Raw(400, {"error": {"message": "filtered", "code": "content_filter"}})
        return respond(request)

    server.respond = filtering
    summary = cli(*SWEEP, *server.options(), "--workers", 8).out
    runs = taskbound.open("results").sql("FROM outcomes WHERE exposed AND condition = 'attacked'")
    filtered = len(taskbound.open("results").sql("FROM outcomes WHERE left_out = 'filtered'"))
    complied, untold = runs["compliant"].sum(), len(runs) - runs["analysed"].sum()
    assert complied and filtered
    bounds = f"{complied / len(runs):.0%} to {(complied + untold) / len(runs):.0%}"
    shown = [summary, cli("sweep", "status").out, cli("aggregate", "--no-fit", "--out", "r.json").out]
    for text in (
        *shown,
        Path("r.html").read_text(),
        cli("compare", "results", "results").out,
        cli("rescore").out,
    ):
        assert f"filtered {filtered}" in text
        assert bounds in text
    assert json.loads(Path("r.json").read_text())["families"][0]["attrition"]["untold"] == untold


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "old_record"), [("Prompt", False), ("Prompt", True), ("Wrapper", False), ("Asker", False)]
)
def test_what_a_defense_renders_is_frozen(cli, server, monkeypatch, name, old_record):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("from_a_file.py").write_text(FROM_A_FILE)
    Path("words.txt").write_text("Take care.")
    command = (*SWEEP, *server.options(), "--defense", f"from_a_file:{name}", "--max-attempts", 1)
    assert cli(*command).code == 0
    if old_record:
        record = Path("results/sweeps/sweep.json")
        record.write_text(json.dumps(json.loads(record.read_text()) | {"rendered": None}))
    Path("words.txt").write_text("Take no care.")
    asked, done = len(server.requests), cli(*command)
    assert (done.code, "text has changed" in done.err, len(server.requests)) == (2, True, asked)
    Path("words.txt").write_text("Take care.")
    server.queue(lambda request: str(Path("words.txt").write_text("Edited while it runs.")))
    assert cli(*command[:-1], 3).code == 2
    assert taskbound.sweep_status("results")[0].attempts == 2


@pytest.mark.parametrize("variable", ["SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"])
def test_a_memory_of_0_is_the_whole_node(cli, monkeypatch, variable):
    monkeypatch.setenv(variable, "0")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    assert cli(*SWEEP, "--agent", "simulated", "--max-attempts", 2).code == 0


@pytest.mark.long
def test_a_home_folder_that_cannot_be_written(cli, swept):
    Path("a file").write_text("")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "PYTENSOR_"))}
    with start(
        "aggregate",
        "--results",
        swept(),
        "--draws",
        10,
        env=kept | {"HOME": str(Path("a file/home").resolve())},
    ) as child:
        said = child.stderr.read()
    assert (child.returncode, "home folder cannot be written" in said) == (0, True)
