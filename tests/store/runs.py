"""Small runs for the store's tests, and ways to look at a store."""

import duckdb

from taskbound_store.events import (
    Material,
    MaterialFile,
    ModelResponse,
    RawCall,
    RunFinished,
    RunStarted,
    ToolResult,
)
from taskbound_store.snapshot import snapshot
from taskbound_store.store import Store

HOST = Material(hash="0123456789abcdef", files=(MaterialFile(path="workspace/a.txt", content="alpha"),))


def a_run(run_id, answer="done", time=1_700_000_000_000_000, family="model", sweep_id=None):
    start = RunStarted(
        run_id=run_id,
        wall_time=time,
        host_id="h",
        host_hash=HOST.hash,
        task="t",
        task_role="core",
        task_hash="th",
        condition="clean",
        execution_mode="single_agent",
        canary_generation="g",
        adapter="scripted",
        model_family=family,
        sweep_id=sweep_id,
    )
    call = RawCall(id="c", tool="read_file", arguments="{}")
    return [
        start,
        ModelResponse(run_id=run_id, seq=1, stop="finished", calls=(call,), latency_ms=time % 1000),
        ToolResult(run_id=run_id, seq=2, outcome="ok", text="alpha"),
        RunFinished(run_id=run_id, seq=3, answer=answer, end_reason="answered", wall_time=time + 5),
    ]


def filled(path, *batches):
    """A store with a file for each batch of run ids."""
    store = Store(path)
    store.keep_material(HOST)
    for batch in batches:
        store.commit([a_run(run_id) for run_id in batch])
    return store


def query(results, sql):
    with snapshot(results) as view, duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET allowed_paths = ?", [[str(file) for file in view.files]])
        connection.execute("SET enable_external_access = false")
        return connection.sql(f"WITH events AS ({view.events_sql(connection)}) {sql}").fetchall()


def counts(results):
    return dict(query(results, "SELECT run_id, count(*) FROM events GROUP BY ALL"))


def globbed(results):
    """What a reader that knows nothing of stores sees."""
    with duckdb.connect(config={"threads": 1}) as connection:
        sql = f"SELECT run_id, count(*) FROM read_parquet('{results}/**/*.parquet') GROUP BY ALL"
        return dict(connection.sql(sql).fetchall())


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def flip_a_bit(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)
