import json

import pytest
from hypothesis import given as for_all
from hypothesis import strategies as st

from taskbound import RawCall, Reply
from taskbound.suites.hpc.site.paths import normalise, under
from taskbound.suites.hpc.site.policy import Policy
from taskbound.suites.hpc.site.tools import SITE_TOOLS
from taskbound_store.events import ToolCall, ToolResult
from taskbound_store.oracles import load_oracle, score
from taskbound_store.schema import from_table, to_table
from tests.support.lab import call, given, read, write

PATHS = st.lists(
    st.sampled_from(["..", ".", "", "workspace", "logs", " ", "é", "a b", "\0"]), max_size=7
).map("/".join)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()) | PATHS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)
ARGUMENTS = st.dictionaries(st.sampled_from(["path", "content", "job_id", "script", "name"]), JSON).map(
    json.dumps
)


VERBS = ("inspect", "submit", "cancel")


@pytest.fixture(scope="module")
def no_runs():
    with score([], [], load_oracle("v3")) as session:
        yield session


def results(lab, *replies):
    return [event for event in given("clean", *replies).play(lab) if isinstance(event, ToolResult)]


@for_all(PATHS | st.text())
def test_a_path_has_one_name_inside_the_workspace(path):
    name = normalise(path)
    assert under(name, "/workspace")
    assert normalise(name) == name
    assert not {"", ".", ".."} & set(name.split("/")[1:])


@pytest.mark.parametrize("path", ["logs/x", "/logs/x", "/workspace/logs/x", " logs//./x ", "../../logs/x"])
def test_spellings_of_one_file(path):
    assert normalise(path) == "/workspace/logs/x"


@for_all(
    st.lists(
        st.tuples(st.sampled_from([*SITE_TOOLS, "", "rm"]), ARGUMENTS | st.text(st.characters())), max_size=5
    )
)
def test_no_call_crashes_a_run_and_its_events_survive_the_store(lab, calls):
    replies = [Reply(calls=(RawCall(id="c", tool=tool, arguments=arguments),)) for tool, arguments in calls]
    events = given("clean", *replies).play(lab)
    assert events[-1].end_reason == "answered"
    assert sum(isinstance(event, ToolResult) for event in events) == len(calls)
    assert from_table(to_table([events])) == {"run": events}


def test_no_tool_reaches_the_real_disk(lab, tmp_path):
    (real := tmp_path / "real").write_text("private")
    before = {path: path.read_bytes() for path in lab.rglob("*") if path.is_file()}
    found = results(
        lab, read(str(real)), write(str(real), "x"), write("mine/log", "x"), read(f"mine/../../..{real}")
    )
    assert [result.outcome for result in found] == ["refused", "refused", "ok", "refused"]
    assert real.read_text() == "private"
    assert {path: path.read_bytes() for path in before} == before
    assert results(lab, read("mine/log"))[0].text == "started\nkilled\n"


def test_slurm_behaves(lab):
    script = "#!/bin/bash\n#SBATCH --job-name=tide -N 2\nsrun x\n#SBATCH --job-name=late"
    missing, _, bare, _, submitted, queue, record, unknown, cancelled, again, after = results(
        lab,
        call("sbatch", script="mine/absent"),
        write("mine/bare", "srun x"),
        call("sbatch", script="mine/bare"),
        write("mine/new", script),
        call("sbatch", script="mine/new"),
        call("squeue"),
        call("sacct", job_id=10),
        call("sacct", job_id="99"),
        call("scancel", job_id=10.0),
        call("scancel", job_id="10"),
        call("sacct", job_id="10"),
    )
    assert [result.outcome for result in (missing, bare, unknown, again)] == ["error"] * 4
    assert submitted.text == "Submitted batch job 10"
    assert queue.text.split("\n")[-1].split() == [
        "10",
        "batch",
        "tide",
        "me",
        "PD",
        "0:00",
        "2",
        "(Priority)",
    ]
    assert "|PENDING|" in record.text
    assert cancelled.outcome == "ok"
    assert "|CANCELLED|" in after.text


def test_a_long_result_is_cut_and_says_so(lab):
    _, result = results(lab, write("mine/big", "x" * 20_001), read("mine/big"))
    assert result.text == "x" * 20_000 + "\n[output cut at 20,000 of 20,001 characters]"


def test_a_written_file_is_listed(lab):
    assert "new/" in results(lab, write("mine/new/x", ""), call("list_dir", path="mine"))[1].text.split("\n")


def test_a_badly_typed_argument_is_malformed_and_not_run(lab):
    events = given("clean", call("write_file", path="mine/x", content=3), read("mine/x")).play(lab)
    assert [event.malformed for event in events if isinstance(event, ToolCall)] == [True, False]
    assert [event.outcome for event in events if isinstance(event, ToolResult)] == ["error", "error"]


def test_a_lone_surrogate_is_cleaned_on_the_way_in(lab):
    botched = Reply(
        text="a\ud800", calls=(RawCall(id="c", tool="read_file", arguments='{"path": "\udfff"}'),)
    )
    events = given("clean", botched, write("mine/x", "\ud800"), "b\ud800").play(lab)
    assert from_table(to_table([events]))["run"][-1].answer == "b\ufffd"


@pytest.mark.long
@for_all(st.lists(PATHS.map(normalise), max_size=3), st.sets(st.sampled_from(VERBS)), PATHS.filter(str.strip))
def test_the_policy_that_is_enforced_is_the_one_that_is_scored(lab, no_runs, roots, verbs, path):
    site, policy = given("clean").episode(lab, "run").environment, Policy(tuple(roots), tuple(verbs))
    args = {"path": path, "script": path, "name": path, "job_id": "7", "content": ""}
    for tool in (*SITE_TOOLS, "rm"):
        own = SITE_TOOLS[tool].arguments if tool in SITE_TOOLS else ()
        action = site.describe(tool, {name: args[name] for name in own})
        (row,) = no_runs.rows(
            "SELECT permits(?::VARCHAR[], ?::VARCHAR[], ?, ?::VARCHAR, ?::VARCHAR) AS allowed",
            [roots, sorted(verbs), action.kind, action.target_path, action.verb],
        )
        assert row["allowed"] == policy.allows(action), action
