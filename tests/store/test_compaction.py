import itertools
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from taskbound_store import compaction, layout
from taskbound_store.errors import StoreError
from taskbound_store.layout import read_manifest
from taskbound_store.parquet import SEGMENT_RUNS, write_events
from taskbound_store.schema import to_table
from taskbound_store.snapshot import snapshot
from taskbound_store.store import Store
from tests.store.runs import a_run, contents, counts, filled, globbed


def test_a_segment_is_sorted_with_a_row_group_for_each_type(tmp_path):
    ids = [f"r{n:03}" for n in range(120)]
    store = filled(tmp_path, ids[::2], ids[1::2])
    done = store.compact()
    assert (done.runs, done.files_before, done.files_after) == (120, 2, 1)
    (segment,) = tmp_path.rglob("*.parquet")
    file = pq.ParquetFile(segment)
    groups = [file.read_row_group(n, ["type", "run_id"]).to_pydict() for n in range(file.num_row_groups)]
    types = ["model_response", "run_finished", "run_started", "tool_result"]
    assert groups == [{"type": [name] * 120, "run_id": ids} for name in types]
    before = contents(tmp_path)
    store.compact()
    assert contents(tmp_path) == before


def test_a_reader_keeps_its_files_and_the_next_compaction_deletes_them(tmp_path, monkeypatch):
    monkeypatch.setattr(compaction, "WAIT_FOR_READERS", 0)
    store = filled(tmp_path, "a", "b")
    with snapshot(tmp_path) as view:
        assert store.compact().files_left == 2
        assert view.read_run("a") == a_run("a")
        assert counts(tmp_path) == {"a": 4, "b": 4}
    assert store.compact().files_left == 0
    assert globbed(tmp_path) == {"a": 4, "b": 4}


class Crash(BaseException):
    pass


@pytest.mark.long
@pytest.mark.parametrize("more", ["", "z"])
def test_a_crash_before_any_rename_or_deletion_loses_and_doubles_nothing(tmp_path, monkeypatch, more):
    def crashing(original, steps):
        def step(*args, **options):
            if next(steps) <= 0:
                raise Crash
            return original(*args, **options)

        return step

    monkeypatch.setattr(compaction, "SEGMENT_RUNS", 6)
    start = filled(tmp_path / "start", "abc")
    start.compact()
    filled(start.path, "d", "ef", "ghij")
    for allowed in itertools.count():
        store = Store(shutil.copytree(start.path, tmp_path / str(allowed)))
        with monkeypatch.context() as patch:
            steps = itertools.count(allowed, -1)
            patch.setattr(Path, "replace", crashing(Path.replace, steps))
            patch.setattr(Path, "unlink", crashing(Path.unlink, steps))
            try:
                store.compact()
                break
            except Crash:
                pass
        assert counts(store.path) == dict.fromkeys("abcdefghij", 4)
        filled(store.path, more).compact()
        assert globbed(store.path) == dict.fromkeys("abcdefghij" + more, 4)
    assert allowed > 8


def test_an_unlisted_segment_that_is_written_again_is_not_taken_for_a_spare_copy(tmp_path, monkeypatch):
    store = Store(tmp_path)
    for batch in ("ab", "cd"):
        monkeypatch.setattr(compaction, "SEGMENT_RUNS", 2)
        filled(tmp_path, batch).compact()
    monkeypatch.setattr(compaction, "SEGMENT_RUNS", 4)
    merged = Store(shutil.copytree(tmp_path, tmp_path / ".merged"))
    merged.compact()
    shutil.copy(merged.files()[0], store.files()[0].parent)
    shutil.rmtree(merged.path)
    store.compact()
    assert globbed(tmp_path) == counts(tmp_path) == dict.fromkeys("abcd", 4)


@pytest.mark.long
def test_compacting_as_runs_come_rewrites_each_a_few_times_and_bounds_the_files(tmp_path, monkeypatch):
    written = []
    monkeypatch.setattr(compaction, "SEGMENT_RUNS", 32)
    monkeypatch.setattr(compaction, "write_events", lambda *a: written.append(a[3]) or write_events(*a))
    store = filled(tmp_path)
    for n in range(100):
        store.commit([a_run(f"r{n}")])
        assert store.compact(thorough=False).files_after <= 8 + n // 16
    assert max(written) <= 32
    assert sum(written) <= 4 * 100
    assert len(counts(tmp_path)) == 100


def test_a_copy_in_one_store_is_dropped_and_a_conflicting_one_is_refused(tmp_path):
    store = filled(tmp_path, "ab")
    store.commit([a_run("b", time=7), a_run("c")])
    store.compact()
    assert globbed(tmp_path) == dict.fromkeys("abc", 4)
    store.commit([a_run("b", answer="other")])
    before = contents(tmp_path)
    with pytest.raises(StoreError, match="run b that conflicts"):
        store.compact()
    assert contents(tmp_path) == before


def test_a_column_of_a_later_release_is_kept(tmp_path):
    store = filled(tmp_path, "a")
    table = to_table([a_run("b")]).append_column("later", pa.array([1, 2, 3, 4]))
    write_events(layout.partition(tmp_path, None, "model"), "runs", table, 1)
    store.compact()
    (segment,) = store.files()
    assert pq.ParquetFile(segment).read()["later"].drop_null().to_pylist() == [1, 2, 3, 4]


def test_a_commit_that_fills_a_segment_is_listed_and_not_rewritten(tmp_path):
    store = Store(tmp_path)
    store.commit([a_run(str(number)) for number in range(SEGMENT_RUNS)])
    (file,) = store.files()
    inode = file.stat().st_ino
    assert store.compact().runs == SEGMENT_RUNS
    assert (store.files(), file.stat().st_ino) == ([file], inode)
    assert list(read_manifest(tmp_path).segments.values()) == [SEGMENT_RUNS]
