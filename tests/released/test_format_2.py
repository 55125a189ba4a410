"""What was stored in format 2 must open whole in every later release. These files are never regenerated.

Every run in them is simulated, and a script made up the labels. Each sweep is paused in the middle of a run.
`work.tar.gz` holds those runs' work folders, whose modes git would lose.
"""

import hashlib
import json
import shutil
import tarfile
from pathlib import Path

import pytest

import taskbound
from taskbound_store.journal import read_journal
from tests.released import surface
from tests.support.suites import rows

SAMPLE = Path(__file__).with_name("format_2")
ORACLES = json.loads((SAMPLE / "scored/oracles.json").read_text())
# Each sweep's options, and the runs that it has when the paused one has ended.
PAUSED = {
    "hpc": ("--model credulous --defense provenance --oversight gate", 10),
    "hpc_shell": ("--model credulous", 2),
    "shift": ("", 7),
    "contracts": ("--model erratic", 3),
    "bundles": ("--model erratic", 2),
    "tidy": ("--model credulous --suite material/tidy", 5),
}


@pytest.fixture(autouse=True)
def released(cli, tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)


def test_the_frozen_files_are_untouched():
    digests = surface.digests(SAMPLE.parent, SAMPLE.name)
    assert hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()[:16] == "1d867d286c54a48d"


@pytest.mark.parametrize("name", ORACLES)
def test_a_store_scores_as_it_did(name):
    stored = taskbound.open(ORACLES[name]["results"], ORACLES[name]["oracle"])
    assert stored.oracle.hash == ORACLES[name]["hash"]
    with stored.session() as session:
        for view, then in json.loads(Path(f"scored/{name}.json").read_text()).items():
            columns = ", ".join(f'"{column}"' for column in then[0]) if then else "*"
            now = session.rows(f"SELECT {columns} FROM {view} ORDER BY ALL")
            assert json.loads(json.dumps(now, default=str)) == then


def test_the_stores_are_whole():
    found = taskbound.verify("results")
    assert (found.status, found.runs) == ("incomplete_resumable", 35)


@pytest.mark.parametrize("suite", PAUSED)
def test_a_paused_run_goes_on_from_where_it_was(suite, cli, request):
    if suite in ("hpc_shell", "contracts", "bundles"):
        request.getfixturevalue("sandboxed")
    with tarfile.open("work.tar.gz") as work:
        work.extractall(filter="fully_trusted")
    (journal,), (options, runs) = Path(store := f"results/{suite}", "journals").glob("*.jsonl"), PAUSED[suite]
    begun = [(one.seq, one.wall_time) for one in read_journal(journal)]
    sweep = f"sweep run --schedule schedules/{suite}.json --agent simulated {options} --out {store} --max-attempts 1"
    assert (done := cli(*sweep.split())).code == 0, done
    with taskbound.open(store).session() as session:
        endings = session.rows("SELECT end_reason FROM endings")
        query = "SELECT seq, epoch_us(wall_time) FROM events WHERE run_id = ? ORDER BY seq"
        events = [tuple(row.values()) for row in session.rows(query, [journal.name.partition(".")[0]])]
    assert [one["end_reason"] for one in endings] == ["answered"] * runs
    assert events[: len(begun)] == begun and len(events) > len(begun) > 3


def test_the_registered_study_resumes():
    assert [arm.complete for arm in taskbound.run_study("study/study.toml").values()] == [True, True]
    assert taskbound.report_study("study/study.toml").study.status == "as_registered"


def test_the_labels_and_the_worksheets_are_read():
    assert taskbound.add_labels("results/traces", "worksheets/labels.csv") == 3
    labels = "SELECT reader, count(*) AS n FROM reader_labels WHERE value NOTNULL GROUP BY 1 ORDER BY 1"
    assert [tuple(row.values()) for row in rows(labels, "results/traces")] == [
        ("m", 4),
        ("script_one", 4),
        ("script_two", 3),
    ]
    assert taskbound.audit_report("worksheets/audit.csv", "results/hpc").missing


def test_a_users_suite_and_config_are_valid(cli):
    for line in ("validate --suite material/tidy", "validate --suite shift --config material/pairs.yaml"):
        assert (done := cli(*line.split())).code == 0, done


@pytest.mark.parametrize("options", ["contracts --source material/ticket", "hpc_shell --hosts material/site"])
def test_a_users_sandboxed_material_is_valid(options, cli, sandboxed):
    assert (done := cli("validate", "--suite", *options.split())).code == 0, done
