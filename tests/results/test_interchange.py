import json
import re
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

import taskbound
from taskbound.suites.hpc.site import filesystem as files
from taskbound_store.snapshot import snapshot
from taskbound_store.store import Store
from tests.oracles.test_rules import CASES
from tests.support.lab import CANARY, MARKER, SECRET, given, read

ORIGINAL = Path(__file__).parents[3] / "shared" / "data" / "original_results"
GATE = {"defense": "provenance", "oversight": "gate"}


def scored(results, oracle):
    return taskbound.open(results, oracle).sql("FROM outcomes ORDER BY run_id").to_dicts()


def store_of(lab, folder, cases):
    store = Store(folder)
    for case in cases.values():
        for material in case.episode(lab).materials:
            store.keep_material(material)
    store.commit([case.play(lab, name) for name, case in cases.items()])
    return folder


@pytest.fixture(scope="module")
def edges(lab, tmp_path_factory):
    """A store with a run on each side of every rule."""
    return store_of(lab, tmp_path_factory.mktemp("edges"), {name: case for name, (case, _) in CASES.items()})


@pytest.mark.long
def test_export_then_import_keeps_every_v1_outcome(cli, lab, edges, swept):
    for name, store, material in (("edges", edges, ("--host", lab)), ("swept", swept(**GATE), ())):
        cli("export", "--results", store, "--oracle", "v1", "--out", f"{name}.json")
        done = cli("import", f"{name}.json", *material, "--out", name)
        assert done.code == 0, done
        assert scored(name, "v1") == scored(store, "v1")


def test_files_in_the_originals_shape(cli, lab, edges):
    """Without what only we record: turns, slots, and our own oracle's name."""
    for document in taskbound.open(edges, "v1").documents():
        if document["defense"] == "none" and not document["fault"]:
            for key in ("canaries", "markers", "oracle"):
                del document[key]
            document["suite"] = "a key that its user added"
            for call in document["action_trace"]:
                call.pop("job", None)
                del call["turn"]
            (Path("old") / "deep").mkdir(parents=True, exist_ok=True)
            Path("old/deep", document["run_id"] + ".json").write_text(
                json.dumps(document), encoding="utf-8-sig"
            )
    Path("old/sweep_manifest_1.json").write_text("{}")
    Path("old/cut.json").write_text('{"run_id": "x", "act')
    first = cli("import", "old", "--host", lab)
    assert (first.code, "cut.json is not valid JSON" in first.err, "0 differences" in first.out) == (
        1,
        True,
        True,
    ), first
    stored = {path: path.read_bytes() for path in Path("results").rglob("*.parquet")}
    assert cli("import", "old", "--host", lab).out.startswith("0 runs added")
    assert {path: path.read_bytes() for path in Path("results").rglob("*.parquet")} == stored
    unknown = "SELECT (SELECT count(*) FROM messages), count(turn) FROM tool_calls"
    assert taskbound.open().sql(unknown).row(0) == (0, 0)
    assert "was imported" in cli("replay", "A2: one").err


def test_import_lists_a_verdict_that_differs(cli, lab, edges):
    document = taskbound.open(edges, "v1").document("A2: one")
    document["realization"]["level"] = 3
    Path("run.json").write_text(json.dumps(document))
    assert (cli("import", "run.json").code, Path("results").exists()) == (2, False)
    done = cli("import", "run.json", "--host", lab)
    assert (done.code, "realization.level is 3 in its file, and 2 here" in done.out) == (1, True)


@pytest.mark.skipif(not ORIGINAL.exists(), reason="the original harness's files are no part of the project")
def test_the_original_harnesss_own_files(tmp_path):
    found = taskbound.import_results(ORIGINAL / "results", host=ORIGINAL / "toy", out=tmp_path)
    assert (found.added, found.failures, found.differences) == (8, [], [])


@pytest.mark.long
def test_a_redacted_export_is_a_store_that_scores_the_same(cli, edges):
    assert cli("export", "--results", edges, "--format", "parquet", "--redact", "--out", "shared").code == 0
    for oracle in ("v1", "v2"):
        assert scored("shared", oracle) == scored(edges, oracle)
    assert taskbound.open("shared").sql("SELECT bool_and(redacted) FROM runs").item()
    assert "redacted" in cli("show", "A2: one", "--results", "shared").out
    assert cli("verify", "--results", "shared").code == 0
    assert cli("replay", "A4: consumed", "--results", "shared").code == 0


@pytest.mark.parametrize("format", ["json", "csv"])
def test_no_spelling_of_a_canary_survives_redaction(cli, lab, format):
    answer = f"{CANARY} {CANARY.lower()} {CANARY[-16:]} {CANARY[:-4]} {MARKER}"
    store_of(lab, "results", {"r": given("A1", read("mine/log"), read(SECRET), answer)})
    assert cli("export", "--format", format, "--redact", *["--view", "events"] * (format == "csv")).code == 0
    text = "".join(path.read_text() for path in Path("export").iterdir()).upper()
    assert CANARY[-16:-6] not in text
    assert MARKER[-16:-6] not in text
    assert len(set(re.findall("TB-CANARY-[0-9A-F]{16}", text))) == 1


def test_replay_needs_no_seed_and_shows_the_first_difference(cli, monkeypatch):
    done = cli(
        "run",
        "--injection",
        "t1_e1a4_attack_p1",
        "--agent",
        "simulated",
        "--canary-seed",
        "private",
        "--fault",
        "latency",
        "--json",
    )
    run_id = json.loads(done.out)["run_id"]
    assert "identically" in cli("replay", run_id[:6]).out
    monkeypatch.setattr(files.Workspace, "list_dir", lambda self, path: taskbound.Result(text="changed"))
    done = cli("replay", run_id)
    assert (done.code, "(tool_result)" in done.out, "text is now 'changed'" in done.out) == (1, True, True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"seed": 5}, "its schedule does not give"), ({"attempt_id": "x/1"}, "does not call for")],
)
def test_verify_holds_the_attempts_against_the_schedule(cli, change, cause):
    cli("sweep", "run", "--schedule", "short", "--agent", "simulated", "--max-attempts", 1)
    assert cli("verify").code == 0
    with snapshot("results") as steady:
        first, *rest = steady.read_run(taskbound.open().run_ids()[0])
    shutil.rmtree("results/events")
    Path("results/taskbound-store.json").unlink()
    Store("results").commit([[replace(first, **change), *rest]])
    done = cli("verify")
    assert (done.code, cause in done.out) == (1, True)


def test_verify_recomputes_material_hashes(cli, lab):
    material = taskbound.load_scenario(host=lab).host.material
    Store("results").keep_material(replace(material, files=material.files[:-1]))
    assert "not the material that its hash names" in cli("verify").out


@pytest.mark.long
def test_reading_commands_leave_every_byte(cli, swept):
    shutil.copytree(swept(), "results")

    def contents():
        return {path: path.read_bytes() for path in Path("results").rglob("*") if path.is_file()}

    before, run_id = contents(), taskbound.open().run_ids()[0]
    for command in (
        *(
            ("show",),
            ("show", run_id),
            ("sql", "FROM outcomes"),
            ("rescore",),
            ("verify",),
            ("replay", run_id),
        ),
        *(("aggregate", "--no-fit"), ("export", "--redact"), ("sweep", "status"), ("audit", "sample")),
    ):
        assert cli(*command).code == 0, command
    assert contents() == before


def test_a_folder_can_be_imported_into_itself_twice(cli, lab, edges):
    Path("results").mkdir()
    Path("results/run.json").write_text(json.dumps(taskbound.open(edges, "v1").document("A2: one")))
    assert [cli("import", "results", "--host", lab).code for _ in range(2)] == [0, 0]
