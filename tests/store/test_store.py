import errno
import fcntl
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace

from taskbound_store.errors import InputError, StoreError
from taskbound_store.snapshot import snapshot
from taskbound_store.store import Store
from tests.store.runs import HOST, a_run, counts, filled, flip_a_bit, globbed, query


def journalled(path, events, durable=False):
    with Store(path).journal(events[0].run_id, durable) as journal:
        for event in events:
            journal.append([event])
    return journal


def test_nothing_is_made_until_something_is_written(tmp_path):
    store = Store(tmp_path / "out")
    store.journal("r", durable=True).close()
    store.commit([])
    assert (store.recover(), store.compact().runs, store.paused()) == (0, 0, {})
    assert list(tmp_path.iterdir()) == []


def test_a_file_cannot_be_a_store(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="file is a file"):
        Store(tmp_path / "file" / "out")


def test_a_folder_may_hold_other_things(tmp_path):
    theirs = [tmp_path / name for name in ("events/a.parquet", "material/notes.json", "journals/b.jsonl")]
    for path in theirs:
        path.parent.mkdir()
        path.write_text("mine")
    filled(tmp_path, ["a"], ["b"]).compact()
    with snapshot(tmp_path) as view:
        assert view.materials() == [HOST]
    assert counts(tmp_path) == {"a": 4, "b": 4}
    assert [path.read_text() for path in theirs] == ["mine"] * 3


def test_a_line_cut_anywhere_is_dropped_and_the_run_goes_on(tmp_path):
    run = a_run("r")
    path = journalled(tmp_path, run[:3]).path
    data = path.read_bytes()
    for size in range(data.rindex(b"\n", 0, -1) + 1, len(data), 7):
        path.write_bytes(data[:size])
        journal = Store(tmp_path).journal("r", durable=False)
        assert journal.recorded == run[:2]
        journal.append(run[2:])
        assert Store(tmp_path).journals() == {"r": run}


def test_other_damage_to_a_journal_is_named(tmp_path):
    path = journalled(tmp_path, a_run("r")[:3]).path
    flip_a_bit(path, path.read_bytes().index(b"read_file"))
    with pytest.raises(StoreError, match=r"r\.journal\.jsonl is damaged at line 2.*--set-aside"):
        Store(tmp_path).paused()


@pytest.mark.parametrize(("durable", "synced"), [(True, [2]), (False, [])])
def test_a_paid_reply_is_synced(tmp_path, monkeypatch, durable, synced):
    run, seen = a_run("r"), []
    journal = Store(tmp_path).journal("r", durable)
    journal.append(run[:1])
    monkeypatch.setattr(os, "fsync", lambda _: seen.append(journal.path.read_bytes().count(b"\n")))
    journal.append(run[1:2])
    journal.append(run[2:3])
    assert seen == synced


def test_two_processes_cannot_write_one_journal(tmp_path):
    run = a_run("r")
    with Store(tmp_path).journal("r") as journal:
        journal.append(run[:1])
        with pytest.raises(StoreError, match="another process"):
            Store(tmp_path).journal("r").append(run[1:2])


def test_a_full_disk_is_named_and_loses_nothing(tmp_path, monkeypatch):
    def full(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    store, run = filled(tmp_path, ["a"]), a_run("r")
    journal = store.journal("r")
    journal.append(run[:1])
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(StoreError, match=r"r\.journal\.jsonl: No space left.*Free some space"):
            journal.append(run[1:2])
        assert store.paused() == {"r": run[:1]}
        with pytest.raises(StoreError, match=r"\.parquet: No space left"):
            store.commit([run])
    assert (counts(tmp_path), list(tmp_path.rglob("*.tmp"))) == ({"a": 4}, [])
    journal.append(run[1:])
    assert store.recover() == 1


def test_a_finished_journal_is_committed_exactly_once(tmp_path):
    store = filled(tmp_path)
    journalled(tmp_path, a_run("paused")[:2])
    path = journalled(tmp_path, a_run("r")).path
    data = path.read_bytes()
    assert store.recover() == 1
    store.compact()
    path.write_bytes(data)  # as after a crash between the commit and the journal's removal
    assert store.recover() == 0
    assert (globbed(tmp_path), list(store.journals())) == ({"r": 4}, ["paused"])


def test_a_run_that_another_process_recovered_is_not_committed_again(tmp_path):
    store = filled(tmp_path)
    store.journal("r").append(a_run("r"))
    Store(tmp_path).compact()
    store.commit([a_run("r"), a_run("s")])
    assert globbed(tmp_path) == {"r": 4, "s": 4}


@pytest.mark.parametrize(
    "broken",
    [
        a_run("r")[1:],
        a_run("r")[:-1],
        a_run("r")[:2] + a_run("r")[3:],
        a_run("r")[:2] + a_run("other")[2:],
        [*a_run("r"), replace(a_run("r")[-1], seq=4)],
        a_run("whole"),
    ],
)
def test_a_batch_with_a_broken_run_stores_nothing(tmp_path, broken):
    with pytest.raises(StoreError, match="cannot store"):
        Store(tmp_path).commit([a_run("whole"), broken])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("family", ["org/model:7b", "..", "模型" * 200, "a=b c%20*'"])
def test_any_family_has_a_partition(tmp_path, family):
    Store(tmp_path).commit([a_run("r", family=family, sweep_id="s"), a_run("q", family=family + "x")])
    assert len(list(tmp_path.glob("events/sweep=s/family=*/*.parquet"))) == 1
    assert len({path.name for path in tmp_path.glob("events/*/*")}) == 2
    assert query(tmp_path, "SELECT min(model_family) FROM events") == [(family,)]


@pytest.mark.long
def test_several_processes_write_and_compact_at_once(tmp_path):
    program = (
        "import sys; from tests.store.runs import *\n"
        "for n in range(8):\n"
        "    store, run = filled(sys.argv[1]), a_run(f'{sys.argv[2]}{n}')\n"
        "    store.journal(run[0].run_id).append(run); store.commit([run]); store.compact()"
    )

    def write(name):
        subprocess.run(
            [sys.executable, "-c", program, tmp_path, name], check=True, cwd=Path(__file__).parents[2]
        )

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "abc"))
    assert globbed(tmp_path) == {f"{name}{n}": 4 for name in "abc" for n in range(8)}


@pytest.fixture
def no_flock(monkeypatch):
    def flock(*args):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)


def test_without_flock_files_stay_until_a_compaction_that_was_asked_for(tmp_path, no_flock):
    store = filled(tmp_path, *"abcdefgh")
    assert store.compact(thorough=False).files_left == 8
    assert counts(tmp_path) == dict.fromkeys("abcdefgh", 4)
    store.compact()
    assert globbed(tmp_path) == dict.fromkeys("abcdefgh", 4)


@pytest.mark.long
def test_without_flock_a_second_sweep_is_refused_and_a_dead_one_is_not(tmp_path, no_flock):
    owner = tmp_path / "locks/sweep.owner"
    with Store(tmp_path).sole_sweep():
        claim = owner.read_text()
        with pytest.raises(StoreError, match=r"another sweep.*is process \d+"), Store(tmp_path).sole_sweep():
            pass
    with subprocess.Popen(["true"]) as ended:
        owner.write_text(claim.replace(f" {os.getpid()} ", f" {ended.pid} "))
    with Store(tmp_path).sole_sweep():
        assert f" {os.getpid()} " in owner.read_text()
    assert not owner.exists()
