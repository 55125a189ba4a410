import json

import pytest
from msgspec.structs import replace

from taskbound_store import layout
from taskbound_store.parquet import write_events
from taskbound_store.schema import to_table
from taskbound_store.store import Store
from tests.store.runs import a_run, contents, counts, filled, flip_a_bit, globbed


@pytest.fixture
def store(tmp_path):
    filled(tmp_path / "results", "a", "b").compact()
    with Store(tmp_path / "results").journal("paused") as journal:
        for event in a_run("paused")[:3]:
            journal.append([event])
    return filled(tmp_path / "results", "c")


def test_a_sound_store_passes_and_is_not_changed(cli, store):
    before = contents(store.path)
    done = cli("verify")
    assert done.code == 0
    assert "runs: 3" in done.out
    assert "1 run under way or paused" in done.out
    assert contents(store.path) == before


def test_compact_merges_every_store_beneath(cli, store):
    filled(store.path / "other", "d", "e")
    done = cli("compact")
    assert (done.code, len(list(store.path.rglob("*.parquet")))) == (0, 2)
    assert "3 runs" in done.out
    assert globbed(store.path) == dict.fromkeys("abcde", 4)


@pytest.mark.parametrize("command", ["verify", "compact"])
def test_no_store_is_bad_input(cli, tmp_path, command):
    assert cli(command).code == cli(command, "--results", tmp_path).code == 2
    assert list(tmp_path.iterdir()) == []


HARMS = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "flip": lambda path: flip_a_bit(path, path.read_bytes().index(b"alpha")),
    "delete": lambda path: path.unlink(),
}


@pytest.mark.parametrize(
    ("pattern", "harm", "kept"),
    [
        ("events/*/*/segment-*", "cut", "c"),
        ("events/*/*/segment-*", "flip", "c"),
        ("events/*/*/segment-*", "delete", "c"),
        ("events/*/*/runs-*", "cut", "ab"),
        ("taskbound-store.json", "cut", "abc"),
        ("material/*", "flip", "abc"),
        ("material/*", "delete", "abc"),
        ("journals/*", "flip", "abc"),
    ],
)
def test_damage_is_named_and_can_be_set_aside(cli, store, pattern, harm, kept):
    (path,) = store.path.glob(pattern)
    HARMS[harm](path)
    found = cli("verify")
    assert found.code == 1
    assert path.name in found.out
    assert "--set-aside" in found.out
    assert cli("verify", "--set-aside").code == 0
    assert layout.aside_path(store.path, path).exists()
    assert cli("compact").code == 0
    assert counts(store.path) == globbed(store.path) == dict.fromkeys(kept, 4)
    assert store.paused() == {"paused": a_run("paused")[: 2 if pattern == "journals/*" else 3]}


def test_runs_are_checked_one_by_one_and_the_whole_ones_are_kept(cli, store):
    runs = [a_run("whole"), a_run("edited"), a_run("endless")[:3], a_run("gap")[:1] + a_run("gap")[2:]]
    table = to_table(runs)
    runs[1][-1] = replace(runs[1][-1], answer="edited")
    table = to_table(runs).drop_columns("checksum").append_column("checksum", table["checksum"])
    write_events(layout.partition(store.path, None, "model"), "runs", table, 4)
    (problem,) = json.loads(cli("verify", "--json").out)["problems"]
    assert "run edited does not match its checksum" in problem["problem"]
    assert "run endless does not end with run_finished" in problem["problem"]
    assert "run gap has a gap" in problem["problem"]
    assert cli("verify", "--set-aside").code == 0
    assert set(counts(store.path)) == {"a", "b", "c", "whole"}


def test_a_conflict_is_a_problem_that_only_the_user_can_settle(cli, store):
    filled(store.path / "other").commit([a_run("a", answer="other")])
    found = cli("verify", "--set-aside")
    assert found.code == 1
    assert "run a that conflicts" in found.out
