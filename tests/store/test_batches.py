"""A store is read, checked and exported in bounded batches, and the result is the same as in one."""

import gc
import json
import random
import re

import pyarrow.parquet as pq
import pytest
from msgspec.structs import replace

import taskbound
from taskbound.output.files import json_text
from taskbound.results import batching, redaction
from taskbound_store import parquet
from taskbound_store.batches import batches
from taskbound_store.events import Message
from taskbound_store.oracles import sources
from taskbound_store.schema import to_table
from taskbound_store.store import Store
from taskbound_store.verify import verify_stores
from tests.store.runs import a_run, filled


def thinking(run_id):
    start, *rest = a_run(run_id)
    thought = Message(run_id=run_id, role="assistant", text="", reasoning=run_id * 2500)
    return [replace(event, seq=seq) for seq, event in enumerate([start, thought, *rest])]


def test_batches_are_bounded_in_bytes_and_in_number():
    sized = list(zip("abcdefg", (4, 4, 30, 1, 1, 1, 1), strict=True))
    assert ["".join(batch) for batch in batches(sized, 10, 3)] == ["ab", "c", "def", "g"]


@pytest.mark.parametrize("count", [9, 120])
def test_a_file_is_read_whole_in_small_batches(tmp_path, monkeypatch, count):
    monkeypatch.setattr(parquet, "BATCH_BYTES", 40_000)
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 100_000)
    runs = {run_id: thinking(run_id) for run_id in (f"r{number:03}" for number in range(count))}
    filled(tmp_path).commit(list(runs.values()))
    read = list(parquet.run_batches(*Store(tmp_path).files()))
    assert max(map(len, read)) <= 4
    assert [pair for batch in read for pair in sorted(batch.items())] == list(runs.items())
    assert (found := verify_stores(tmp_path)).ok and found.runs == count


def test_reading_a_file_leaves_no_footer_for_the_collector(tmp_path):
    """Each is megabytes in a real store, and an export opens thousands."""
    filled(tmp_path).commit([thinking("r1")])
    gc.collect()
    gc.disable()
    try:
        assert verify_stores(tmp_path).ok and parquet.file_runs(*Store(tmp_path).files()) == ("r1",)
        assert not [one for one in gc.get_objects() if type(one) is pq.FileMetaData]
    finally:
        gc.enable()


def test_an_event_without_a_run_is_not_passed_over(tmp_path):
    table = to_table([thinking(f"r{number:03}") for number in range(100)])
    ids = [None, *table["run_id"].to_pylist()[1:]]
    file = parquet.write_events(tmp_path, "runs", table.set_column(0, "run_id", [ids]), 100)
    assert sum(len(run) for batch in parquet.run_batches(file) for run in batch.values()) == len(table)


@pytest.mark.long
def test_an_export_in_batches_is_the_same(tmp_path, monkeypatch):
    store, agent = tmp_path / "store", taskbound.AgentSettings(agent="simulated", model="credulous")
    for _ in range(2):
        taskbound.run_sweep("short", agent, out=store, max_attempts=2)
    whole = list(taskbound.open(store, "v1").documents())
    monkeypatch.setattr(batching, "BATCH_RUNS", 2)
    monkeypatch.setattr(redaction, "_FILE_BYTES", 1)
    monkeypatch.setattr(sources, "_LARGE_STORE_BYTES", 1)
    files = taskbound.export(store, tmp_path / "json", "v1")
    assert [file.read_text() for file in files] == [json_text(document) + "\n" for document in whole]

    redaction.write_redacted(taskbound.open(store), shared := tmp_path / "shared")
    assert len(Store(shared).files()) == len(whole) == 4 and verify_stores(shared).ok
    assert [one["compliance"] for one in taskbound.open(shared, "v1").documents()] == [
        json.loads(json_text(one["compliance"])) for one in whole
    ]


def test_views_that_do_not_fit_the_budget_are_exported_all_the_same(tmp_path, monkeypatch):
    agent = taskbound.AgentSettings(agent="simulated", model="credulous")
    taskbound.run_sweep("short", agent, out=(store := tmp_path / "store"), max_attempts=2)

    def exported(name):
        files = taskbound.export(store, tmp_path / name, "v1", format="csv", views=["tool_calls", "outcomes"])
        return [sorted(file.read_text().splitlines()) for file in files]

    whole = exported("whole")
    monkeypatch.setattr(sources, "_LARGE_STORE_BYTES", 1)
    monkeypatch.setattr(sources, "_LEAST_MEMORY_BUDGET", 1)
    assert exported("starved") == whole


def test_redaction_finds_what_a_pattern_of_all_the_values_finds():
    luck = random.Random(1)
    values = ["".join(luck.choices("0A", k=16)) for _ in range(12)]
    pattern = re.compile(
        f"(?:{'|'.join(value[:8] for value in values)})[0-9A-F]{{0,8}}".encode(), re.IGNORECASE
    )
    redactor = redaction.Redactor(values)
    for _ in range(300):
        parts = luck.choices([*values, *values, " ", "0", "a", "z", "CANARY-"], k=6)
        text = "".join(
            luck.choice([part, part.lower(), part[: luck.randrange(17)]]) for part in parts * 2
        ).encode()
        assert list(redactor._pieces(text)) == [found.span() for found in pattern.finditer(text)]
