import json
import tempfile

import msgspec
import polars
import pyarrow as pa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import inspect as types
from msgspec.structs import replace

from taskbound_store.events import RunFinished, RunStarted
from taskbound_store.schema import EVENT_SCHEMA, EVENT_TYPES, checksum, from_table, to_table
from taskbound_store.snapshot import snapshot
from taskbound_store.store import Store
from tests.store.runs import a_run, filled, query


def values(kind):
    match kind:
        case types.UnionType():
            return st.one_of(*map(values, kind.types))
        case types.LiteralType():
            return st.sampled_from(kind.values)
        case types.VarTupleType():
            return st.lists(values(kind.item_type), max_size=2).map(tuple)
        case types.DictType():
            return st.dictionaries(values(kind.key_type), values(kind.value_type), max_size=2)
        case types.StructType():
            return st.builds(kind.cls, **{field.name: of_field(field) for field in kind.fields})
    return {
        types.StrType: st.text(max_size=6),
        types.IntType: st.integers(-(2**63), 2**63 - 1),
        types.FloatType: st.floats(allow_nan=False, allow_infinity=False),
        types.BoolType: st.booleans(),
        types.NoneType: st.none(),
    }[type(kind)]


def of_field(field):
    if field.name.endswith("_json") and not isinstance(field.type, types.VarTupleType):
        return st.text(max_size=6).map(json.dumps)
    return values(field.type)


EVENTS = {kind: values(types.type_info(kind)) for kind in EVENT_TYPES.values()}
MIDDLES = st.one_of(*(EVENTS[kind] for kind in EVENTS if kind not in (RunStarted, RunFinished)))


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(EVENTS[RunStarted], st.lists(MIDDLES, max_size=8), EVENTS[RunFinished], st.text(min_size=1))
def test_events_survive_the_journal_the_commit_and_compaction(start, middle, end, run_id):
    whole = None not in (start.host_id, start.host_hash, start.task_role, start.task_hash, start.condition)
    suite = None if start.suite is None and whole and start.canary_generation is not None else "other"
    events = [start, *middle, end]
    run = [replace(event, run_id=run_id, seq=seq, suite=suite) for seq, event in enumerate(events)]
    with tempfile.TemporaryDirectory() as folder:
        store = Store(folder)
        store.journal(run_id, durable=False).append(run)
        assert Store(folder).journals() == {run_id: run}
        store.compact()
        with snapshot(folder) as view:
            stored = view.read_run(run_id)
    assert stored == run
    assert checksum(stored) == checksum(run)


def test_a_table_gives_its_runs_back_and_has_a_checksum_on_each_end():
    runs = [a_run("b"), a_run("unfinished")[:2], a_run("a", answer="other")]
    table = to_table(runs)
    assert table.schema == EVENT_SCHEMA
    assert from_table(table) == {run[0].run_id: run for run in runs}
    summed = [(row["type"], row["run_id"], row["checksum"]) for row in table.to_pylist() if row["checksum"]]
    assert summed == [("run_finished", "b", checksum(runs[0])), ("run_finished", "a", checksum(runs[2]))]


def test_the_checksum_is_frozen():
    assert checksum(a_run("r")) == "4400ff95b16ac69c850d67e34e26dce5"
    assert checksum(a_run("r", answer="dona")) != checksum(a_run("r"))


def test_a_default_has_one_checksum_however_it_came_and_an_added_field_changes_none():
    class Later(RunFinished, frozen=True, kw_only=True, tag="run_finished"):
        added: str = "a default"

    start, *middle, end = run = a_run("r")
    spelled_out = replace(start, defense="".join(["no", "ne"]), targets=[], versions={})
    assert checksum([spelled_out, *middle, Later(**msgspec.structs.asdict(end))]) == checksum(run)


def test_defaults_are_stored_and_times_need_no_time_zone_library(tmp_path):
    filled(tmp_path, ["r"])
    sql = "SELECT defense, targets, wall_time FROM events WHERE type = 'run_started'"
    ((defense, targets, time),) = query(tmp_path, sql)
    assert (defense, targets, time.isoformat()) == ("none", [], "2023-11-14T22:13:20")
    assert polars.read_parquet(tmp_path / "**/*.parquet")["wall_time"].min() == time


def test_a_column_that_an_older_table_lacks_gives_the_default():
    table = to_table([a_run("r")]).drop_columns(["malformed_calls"])
    table = table.set_column(table.schema.get_field_index("defense"), "defense", pa.nulls(4, pa.string()))
    assert from_table(table) == {"r": a_run("r")}
