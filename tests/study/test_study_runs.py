"""Running a study: turns, the one ceiling, stops, and shards."""

import os
import pty
import shlex
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

import taskbound
from tests.support import sweeps
from tests.support.mock_server import Raw
from tests.support.studies import SMALL, SUITE, edit, served, write

# Each request costs 0.1.
PRICED = "prices = { input = 1000, output = 0 }"
ALONE = SUITE + 'execution_mode = "single_agent"\nattempt_cap = 3\n'


def two_models(server, top=""):
    return write(top + ALONE + served(server, "a", PRICED) + served(server, "b", PRICED))


def paid(server):
    return 0.1 * (len(server.served))


@pytest.mark.long
def test_the_arms_advance_together_within_one_pool_of_workers(cli, server):
    server.delay = 0.02
    taskbound.run_study(two_models(server, "workers = 3"))
    seen, leads = Counter(), []
    for request in server.requests:
        seen[request.body["model"]] += 1
        leads.append(abs(seen["a"] - seen["b"]))
    assert seen == {"a": 32, "b": 32} and max(leads) <= 6 and server.most_in_flight == 3


@pytest.mark.long
def test_an_arm_of_a_study_is_the_sweep_that_it_would_be_alone(cli, server):
    server.respond = sweeps.respond
    taskbound.run_study(write("workers = 4" + SUITE + served(server, "m") + served(server, "other")))
    agent = taskbound.AgentSettings(
        agent="openai_compatible", model="m", base_url=server.base_url("openai_compatible")
    )
    taskbound.run_sweep(taskbound.plan_sweep(sweeps.SMALL), agent, out="alone")
    assert sweeps.outcomes("results/study/hpc/m+default+none") == sweeps.outcomes("alone")


@pytest.mark.long
def test_one_ceiling_holds_for_all_arms_and_over_resumes(cli, server):
    two_models(server, "ceiling = 1.95")
    done = cli("study", "run", "study.toml")
    assert done.code == 4 and "the ceiling of 1.95" in done.err and paid(server) == 2
    before = paid(server)
    assert cli("study", "run", "study.toml").code == 4 and paid(server) == before
    assert taskbound.study_status("study.toml").spend == pytest.approx(before)

    # What a removed arm has spent still counts.
    asked = len(server.requests)
    edit("[models.b]", "[models.c]")
    assert cli("study", "run", "study.toml").code == 4 and len(server.requests) == asked

    edit("[models.c]", "[models.b]"), edit("ceiling = 1.95", "ceiling = 100")
    assert cli("study", "run", "study.toml", "--no-report").code == 0
    assert len(server.requests) == 64 and taskbound.study_status("study.toml").complete


@pytest.mark.long
def test_an_arm_that_fails_is_named_and_stops_the_others(cli, server):
    two_models(server)
    refusal = Raw(401, {"error": {"message": "bad key"}})
    server.probe = lambda request: refusal if request.body["model"] == "b" else "OK"
    done = cli("study", "run", "study.toml")
    assert done.code == 3 and "error: hpc, b: " in done.err and not server.requests

    server.probe = "OK"
    server.respond = lambda request: (
        refusal if request.body["model"] == "b" and len(server.requests) > 10 else "Done."
    )
    assert cli("study", "run", "study.toml").code == 3 and len(server.requests) < 14
    server.respond = "Done."
    assert cli("study", "run", "study.toml", "--no-report").code == 0
    assert len([one for one in server.served if not one.is_probe]) == 64


@pytest.mark.long
def test_an_arm_that_has_begun_refuses_another_setting(cli, server):
    taskbound.run_study(two_models(server), max_attempts=1)
    edit("[models.b]", "[models.b]\ntemperature = 0.5")
    done = cli("study", "run", "study.toml")
    assert done.code == 2 and "model b" in done.err and "`temperature` (not given then, 0.5 now)" in done.err
    assert len(server.requests) == 2


@pytest.mark.long
def test_the_job_array_runs_every_attempt_once_within_the_ceiling(cli, server, program):
    Path("my study's").mkdir()
    slurm = '[slurm]\njobs = 2\noptions = { partition = "shared", comment = "two words" }\nsetup = ["touch set-up"]\n'
    file = write("ceiling = 3" + two_models(server).read_text() + slurm, "my study's/s.toml")
    assert cli("study", "run", file, "--slurm", "--register").code == 0 and not server.probes
    script = file.with_suffix(".sbatch")
    directives = [
        shlex.split(line)[1:] for line in script.read_text().splitlines() if line.startswith("#SBATCH")
    ]
    assert all([one] in directives for one in ("--array=1-2", "--partition=shared", "--comment=two words"))

    def submit():
        jobs = [
            subprocess.Popen([program("bash"), script], env=os.environ | {"SLURM_ARRAY_TASK_ID": n})
            for n in "12"
        ]
        return [job.wait() for job in jobs]

    assert submit() == [4, 4] and 3 <= round(paid(server), 6) <= 3.2 and Path("set-up").exists()
    assert "began in 2 shards" in cli("study", "run", file, "--shard", "1/3").err
    edit("ceiling = 3", "ceiling = 100", file)
    assert cli("study", "run", file, "--no-report").code == 0
    assert len(server.requests) == 64 and taskbound.report_study(file).study.status == "as_registered"


@pytest.mark.parametrize("options", ['{ comment = "a\\nrm -rf x" }', '{ "x y" = "1" }', '{ array = "1-9" }'])
def test_an_option_of_sbatch_stays_an_option(cli, options):
    done = cli("study", "run", write(f"{SMALL}[slurm]\noptions = {options}"), "--slurm")
    assert done.code == 2 and "slurm.options" in done.err and not Path("study.sbatch").exists()


@pytest.mark.long
def test_a_terminal_has_a_bar_for_each_arm(cli):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "taskbound", "study", "run", write(), "--no-report"]
    with subprocess.Popen(
        command, stderr=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while more := os.read(ours, 65536):
                shown += more
    os.close(ours)
    assert process.returncode == 0
    for label in ("hpc: credulous, no defense", "hpc: credulous, gate"):
        assert any(label in line and "\u2501" in line for line in shown.decode().splitlines())


@pytest.mark.long
def test_long_names_that_begin_alike_are_separate_arms(cli):
    stem = "\u6a21" * 30
    models = "".join(
        f'[models."{stem}{name}"]\nagent = "simulated"\nmodel = "{name}"\n' for name in ("idle", "careful")
    )
    taskbound.run_study(write("analysis = { fit = false }" + SUITE + models))
    utility = [
        one.value.estimate
        for one in taskbound.report_study("study.toml").study.estimates
        if one.measure == "utility"
    ]
    assert utility[0] == 0 and utility[1] > 0.8


@pytest.mark.long
def test_a_study_can_be_split_until_it_has_a_run_and_a_limit_is_for_the_whole_arm(cli):
    Path("shared").mkdir()
    Path("study.toml").symlink_to(write(SMALL + "[slurm]\njobs = 3", "shared/v3.toml"))
    taskbound.run_study("study.toml", max_attempts=0)
    assert str(Path("study.toml").absolute()) in taskbound.write_job_array("study.toml").read_text()
    taskbound.run_study("study.toml", shard="1/3", max_attempts=1)
    assert [one.attempts for one in taskbound.run_study("study.toml", max_attempts=2).values()] == [3, 3]
    edit("jobs = 3", "jobs = 2")
    assert "began in 3 shards" in cli("study", "run", "study.toml", "--slurm").err
