import errno
import os
import shutil

import pyarrow as pa
import pytest

from taskbound_store import layout
from taskbound_store.errors import InputError, StoreError
from taskbound_store.parquet import write_events
from taskbound_store.schema import EVENT_SCHEMA, to_table
from taskbound_store.snapshot import snapshot
from taskbound_store.store import Store
from tests.store.runs import HOST, a_run, contents, counts, filled, flip_a_bit, query


def test_every_store_beneath_a_folder_is_read_as_one(tmp_path):
    filled(tmp_path / "results", "a")
    filled(tmp_path / "results/sweeps/deep", "b")
    filled(tmp_path / "elsewhere", "c")
    (tmp_path / "results/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "results/loop").symlink_to(tmp_path / "results")
    assert counts(tmp_path / "results") == dict.fromkeys("abc", 4)
    with snapshot(tmp_path / "results") as view:
        assert (len(view.stores), view.materials(), view.read_run("c")) == (3, [HOST], a_run("c"))
        with pytest.raises(InputError, match="no run d"):
            view.read_run("d")


def test_a_copy_counts_once_whatever_its_times(tmp_path):
    store = filled(tmp_path / "one", ["a", "it's"])
    shutil.copy(store.files()[0], store.files()[0].with_name("copy.parquet"))
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    filled(tmp_path / "zed").commit([a_run("it's", time=123), a_run("b")])
    assert counts(tmp_path) == {"a": 4, "it's": 4, "b": 4}


def test_a_conflicting_copy_is_refused(tmp_path):
    filled(tmp_path / "one", "ab")
    Store(tmp_path / "two").commit([a_run("b", answer="other")])
    with pytest.raises(StoreError, match=r"two.* holds a copy of run b that conflicts with .*one"):
        counts(tmp_path)
    with snapshot(tmp_path) as view, pytest.raises(StoreError, match="conflicts"):
        view.read_run("b")


@pytest.mark.parametrize("name", ["a*", "a?", "[a]b", 'it\'s "x" \\ {a,b} é', "k=v"])
def test_a_path_is_never_a_pattern(tmp_path, name):
    filled(tmp_path / name, "r")
    filled(tmp_path / "ab", "r")
    assert counts(tmp_path / name) == {"r": 4}


@pytest.mark.parametrize("beside_a_current_file", [False, True])
def test_older_and_later_files_give_todays_columns(tmp_path, beside_a_current_file):
    table = to_table([a_run("old")]).drop_columns(["reasoning", "calls"])
    calls = pa.array([[{"id": "c", "later": 1}], None, None, None])
    table = table.append_column("calls", calls).append_column("later", pa.array([1, 2, 3, 4]))
    filled(tmp_path, "r" * beside_a_current_file)
    write_events(layout.partition(tmp_path, None, "model"), "runs", table, 1)
    filled(tmp_path / ".current", "r")
    described = query(tmp_path, "SELECT column_name, column_type FROM (DESCRIBE FROM events)")
    assert described == query(
        tmp_path / ".current", "SELECT column_name, column_type FROM (DESCRIBE FROM events)"
    )
    assert [name for name, _ in described] == EVENT_SCHEMA.names
    sql = "SELECT reasoning, calls FROM events WHERE run_id = 'old' AND seq = 1"
    assert query(tmp_path, sql) == [(None, [{"id": "c", "tool": None, "arguments": None}])]


def test_nothing_to_read_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"does not exist.*taskbound demo"):
        counts(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no runs"):
        counts(tmp_path)
    Store(tmp_path).journal("r").append(a_run("r")[:2])
    with pytest.raises(InputError, match="1 under way or paused"):
        counts(tmp_path)


def test_a_newer_format_is_refused_by_name(tmp_path):
    table = to_table([a_run("r")])
    table = table.set_column(table.schema.get_field_index("format_version"), "format_version", [[7] * 4])
    write_events(layout.partition(tmp_path, None, "model"), "runs", table, 1)
    with pytest.raises(StoreError, match=r"\.parquet is in format version 7.*Upgrade"):
        counts(tmp_path)
    (tmp_path / layout.MANIFEST).write_text('{"format_version": 8, "segments": []}')
    for use in (counts, Store):
        with pytest.raises(StoreError, match="format version 8"):
            use(tmp_path)


def test_a_flipped_bit_anywhere_is_noticed(tmp_path):
    (path,) = filled(tmp_path, "ab").files()
    assert counts(tmp_path) == {"a": 4, "b": 4}
    for position in range(0, path.stat().st_size, 397):
        flip_a_bit(path, position)
        os.utime(path, ns=(position, position))
        with pytest.raises(StoreError, match=rf"{path.name} is damaged.*--set-aside"), snapshot(tmp_path):
            pass
        flip_a_bit(path, position)


@pytest.mark.parametrize("pattern", ["events/*/*/segment-*", "material/*"])
def test_a_missing_file_is_named(tmp_path, pattern):
    filled(tmp_path, "a", "b").compact()
    filled(tmp_path, "c")
    (path,) = tmp_path.glob(pattern)
    path.unlink()
    with pytest.raises(StoreError, match=f"{path.name} is missing"):
        counts(tmp_path)


def test_reading_needs_no_writing_and_no_lock_files(tmp_path, monkeypatch):
    def read_only(path, flags, *args, **options):
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
            raise OSError(errno.EROFS, "Read-only file system")
        return real_open(path, flags, *args, **options)

    filled(tmp_path / "one", "a", "b").compact()
    shutil.rmtree(filled(tmp_path / "two", "c").path / "locks")
    before, real_open = contents(tmp_path), os.open
    monkeypatch.setattr(os, "open", read_only)
    assert counts(tmp_path) == dict.fromkeys("abc", 4)
    assert contents(tmp_path) == before
