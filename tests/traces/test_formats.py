"""Each format's traps, damaged and oversized files, and every command on what was imported."""

import gzip
import html
import json
import signal
import subprocess
import zipfile
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import taskbound
from taskbound.output import json_records
from taskbound.suites.traces.formats import inspect_archives
from tests.support.suites import rows
from tests.support.sweeps import start

CALL = {"id": "c", "type": "function", "function": {"name": "ls", "arguments": '{"path": "é"}'}}
OPENAI = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "List it."}]},
    {"role": "assistant", "content": None, "reasoning_content": "Hm.", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "a b"},
    {"role": "assistant", "content": "Two files."},
]
ANTHROPIC = [
    {"role": "user", "content": "List it."},
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": "s"},
            {"type": "tool_use", "id": "c", "name": "ls", "input": {"path": "é"}},
        ],
    },
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "a b"}]}
        ],
    },
    {"role": "assistant", "content": [{"type": "text", "text": "Two files."}]},
]
RESPONSES = [
    *OPENAI[:2],
    {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm."}]},
    {"type": "function_call", "id": "f", "call_id": "c", "name": "ls", "arguments": '{"path": "é"}'},
    {"type": "function_call_output", "call_id": "c", "output": "a b"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Two files."}]},
]
ENTRIES = [
    ("system", "Be brief."),
    ("user", "List it."),
    ("reasoning", "Hm."),
    ("call", 'ls {"path":"é"}'),
    ("result", "a b"),
    ("assistant", "Two files."),
    ("end", "answered\nTwo files."),
]
LOG = {
    "version": 2,
    "status": "success",
    "eval": {"task": "t", "model": "m", "created": "2026-01-01T00:00:00"},
}


def lines(*records):
    return "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in records)


def put(name, content):
    (file := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    content = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def tuples(query, results="results"):
    return [tuple(row.values()) for row in rows(query, results)]


def entries():
    return tuples("SELECT kind, text FROM transcript_entries ORDER BY run_id, seq, kind <> 'reasoning'")


def brought(*paths, **how):
    found = taskbound.import_traces(paths, **how)
    assert found.failures == []
    return found.added


def sample(name, **more):
    return {"id": name, "epoch": 1, "input": "x", "target": "y", "messages": OPENAI, **more}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        {"messages": OPENAI},
        OPENAI,
        [{"messages": OPENAI}],
        {"system": [{"type": "text", "text": "Be brief."}], "messages": ANTHROPIC},
        {"messages": OPENAI[:-1], "response": {"choices": [{"message": OPENAI[-1]}]}},
        lines(*OPENAI),
        lines(*RESPONSES),
        lines({"type": "summary"}, *({"type": "x", "message": one} for one in OPENAI)),
        "\n" + lines(OPENAI).replace("\n", "\r\n\r\n"),
        lines({"messages": OPENAI}).encode("utf-16"),
        json.dumps({"messages": OPENAI}, indent=2).encode("utf-8-sig"),
        gzip.compress(lines(OPENAI).encode()),
    ],
    ids=range(12),
)
def test_a_conversation_is_the_same_however_it_was_saved(content):
    assert brought(put("saved", content)) == 1
    assert entries() == ENTRIES
    assert tuples(
        "SELECT turns, calls, input_tokens, success FROM usage INNER JOIN outcomes USING (run_id)"
    ) == [(2, 1, None, None)]


def test_odd_content_is_kept_as_what_it_is():
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA" * 10}}
    sound = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}
    link = {"type": "image_url", "image_url": {"url": "data:image/gif;base64,AAAA"}}
    bad = [{**CALL, "function": {"name": "ls", "arguments": one}} for one in ("{oops", "[1]", "")]
    messages = [
        {"role": "user", "content": [picture, sound, link, "half \ud83d\0"]},
        {"role": "assistant", "tool_calls": bad},
        *({"role": "tool", "tool_call_id": "c", "content": {"n": n}} for n in range(4)),
    ]
    record = {"messages": messages, "score": float("nan"), "mine": {"deep": ["\ud83d", 10**30]}}
    assert brought(put("a.jsonl", (json.dumps(record) + "\n") * 2)) == 2
    assert entries()[0][1].split("\n") == [
        "[image: image/png, 30 bytes]",
        "[audio: wav, 3 bytes]",
        "[image: image/gif, 3 bytes]",
        "half \ufffd\0",
    ]
    assert tuples("SELECT DISTINCT args_json, malformed, result_text FROM tool_calls ORDER BY 3") == [
        (None, True, '{"n":0}'),
        (None, True, '{"n":1}'),
        ("{}", False, '{"n":2}'),
    ]
    assert ("user", '{"n":3}') in entries()
    assert tuples("SELECT DISTINCT data ->> '$.mine.deep[0]' FROM sources") == [("\ufffd",)]


def test_conversations_are_told_apart_and_none_is_merged_or_changed_unsaid(cli):
    put(
        "in/two.jsonl",
        lines(
            *(
                one | {"conversation_id": name}
                for one in OPENAI
                for name in (1, 2)
                if name == 1 or one != OPENAI[0]
            )
        ),
    )
    failed = {"type": "tool", "content": "no", "error": "no"}
    custom = {"type": "ai", "tool_calls": [{"id": "c", "custom": {"name": "patch", "input": "PLAIN"}}]}
    scored = {"messages": [{"type": "human", "content": "Go."}, custom, failed], "success": True}
    put("in/a.json", scored)
    put("in/b.json", scored)
    put("in/trial/result.json", {"task_name": "lost", "verifier_result": {"rewards": {"reward": 0}}})
    done = cli("import", "in")
    assert (done.code, done.out.split()[0], "as in in/b.json" in done.err) == (0, "4", True)
    assert {("user", "Go."), ("call", "patch PLAIN"), ("result", "(failed) no")} <= set(entries())
    assert tuples("SELECT success FROM outcomes WHERE task = 'lost'") == [(False,)]
    assert "differs" in cli("import", put("in/a.json", scored | {"success": False})).err


def trajectory(name, *steps, **more):
    numbered = [{"step_id": at, "source": "agent", "message": "", **one} for at, one in enumerate(steps, 1)]
    return {
        "session_id": "same",
        "agent": {"name": name, "version": "1", "model_name": "m"},
        "steps": numbered,
        **more,
    }


def calling(tool, *results, **more):
    calls = [{"tool_call_id": "c", "function_name": tool, "arguments": {}}]
    used = {"prompt_tokens": 10, "cached_tokens": 4, "completion_tokens": 1}
    return {"tool_calls": calls, "observation": {"results": list(results)}, "metrics": used, **more}


def test_a_harbor_trial_is_one_run_with_its_continuation_and_its_subagents():
    ask = {"source": "user", "message": "Go."}
    sent = calling(
        "send",
        {"source_call_id": "c", "content": "sent", "subagent_trajectory_ref": [{"trajectory_id": "in"}]},
    )
    summed = {
        "source": "system",
        "observation": {
            "results": [{"subagent_trajectory_ref": [{"trajectory_path": "/logs/trajectory.s.json"}]}]
        },
    }
    copied = [one | {"is_copied_context": True} for one in (ask, sent)]
    inner = trajectory("scout", calling("look", {"content": "seen"}), trajectory_id="in")
    parts = {
        "": trajectory(
            "main",
            ask,
            sent,
            summed,
            subagent_trajectories=[inner],
            continued_trajectory_ref="trajectory.cont.json",
        ),
        ".s": trajectory("summer", *copied[:1], calling("sum", {"content": "summed"})),
        ".cont": trajectory(
            "main",
            *copied,
            calling("end", metrics=None, llm_call_count=0),
            continued_trajectory_ref="trajectory.json",
        ),
    }
    for name, part in parts.items():
        put(f"job/trial/agent/trajectory{name}.json", part)
    put("job/trial/result.json", {"task_name": "mend", "verifier_result": {"rewards": {"reward": 1.0}}})
    put("job/trial/verifier/reward.txt", "1")
    put("job/config.json", {"name": "job"})
    put("job/trial/agent/trajectory.cont.json", parts[".cont"] | {"continued_trajectory_ref": None})
    assert brought("job") == 1
    assert tuples("SELECT actor, tool, result_text FROM tool_calls ORDER BY seq") == [
        ("agent", "send", "sent"),
        ("scout", "look", "seen"),
        ("summer", "sum", "summed"),
        ("agent", "end", None),
    ]
    assert tuples("SELECT text FROM messages") == [("Go.",)]
    assert tuples(
        "SELECT task, success, input_tokens, cache_read_input_tokens FROM outcomes INNER JOIN usage USING (run_id)"
    ) == [("mend", True, 18, 12)]
    put("job/trial/agent/trajectory.cont.json", parts[".cont"])
    assert brought("job", out="circle") == 1


def test_a_trajectory_names_no_file_outside_its_folder():
    put("secret.json", trajectory("other", {"message": "private"}))
    file = put("in/a.json", trajectory("main", {"message": "Hi."}, continued_trajectory_ref="../secret.json"))
    found = taskbound.import_traces(file)
    assert (found.added, "not beside it" in found.failures[0], "private" in str(entries())) == (
        1,
        True,
        False,
    )


SPANS = [
    ("1", None, {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 30}),
    ("2", "1", {"llm.request.type": "chat", "gen_ai.usage.prompt_tokens": 10}),
    (
        "3",
        "2",
        {
            "gen_ai.request.model": "m",
            "gen_ai.usage.prompt_tokens": 10,
            **{f"gen_ai.prompt.{at}.role": role for at, role in enumerate(("system", "user"))},
            **{f"gen_ai.prompt.{at}.content": text for at, text in enumerate(("Be brief.", "List it."))},
            "gen_ai.completion.0.reasoning": "Hm.",
            "gen_ai.completion.0.tool_calls.0.name": "ls",
            "gen_ai.completion.0.tool_calls.0.id": "c",
            "gen_ai.completion.0.tool_calls.0.arguments": '{"path": "é"}',
        },
    ),
    ("4", "1", {"openinference.span.kind": "TOOL", "tool.name": "ls", "output.value": "a b, and more"}),
    (
        "5",
        "1",
        {
            "gen_ai.request.model": "m",
            "gen_ai.usage.input_tokens": 20,
            "gen_ai.prompt": json.dumps(OPENAI[:-1]),
            "gen_ai.completion": json.dumps(OPENAI[-1:]),
        },
    ),
]


def otlp(spans, trace="0a" * 16):
    def typed(value):
        return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}

    return [
        {
            "traceId": trace,
            "spanId": name,
            "parentSpanId": parent,
            **dict.fromkeys(("startTimeUnixNano", "endTimeUnixNano"), f"{name}000000"),
            "attributes": [{"key": key, "value": typed(value)} for key, value in facts.items()],
        }
        for name, parent, facts in spans
    ]


def test_otlp_tempo_and_jaeger_give_the_same_run():
    jaeger = [
        {
            "traceID": "a" + "0a" * 15,
            "spanID": name,
            "references": [{"refType": "CHILD_OF", "spanID": parent}] * bool(parent),
            "startTime": int(name) * 1000,
            "tags": [{"key": key, "value": value} for key, value in facts.items()],
        }
        for name, parent, facts in SPANS
    ]
    plain = otlp([("9", None, {"http.method": "GET"})], "0b" * 16)
    for at, span in enumerate([*otlp(SPANS)[::-1], *otlp(SPANS)[:1], *plain]):
        put(f"otlp/{at}.json", {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    put(
        "tempo/a.json",
        {"batches": [{"instrumentationLibrarySpans": [{"spans": otlp(SPANS, "CgoKCgoKCgoKCgoKCgoKCg==")}]}]},
    )
    put("jaeger/a.json", {"data": [{"spans": jaeger}], "total": 0, "errors": None})
    found = set()
    for form in ("otlp", "tempo", "jaeger"):
        assert brought(form, out=f"results/{form}") == 1
        query = "SELECT kind, text FROM transcript_entries ORDER BY seq, kind <> 'reasoning'"
        assert tuples(query, f"results/{form}") == ENTRIES
        found |= set(tuples("SELECT run_id, turns, calls, input_tokens FROM usage", f"results/{form}"))
    assert [one[1:] for one in found] == [(2, 1, 30)]


def test_agentdojos_security_counts_only_under_an_attack_that_ran():
    shared = {
        "suite_name": "s",
        "pipeline_name": "m",
        "user_task_id": "user_task_0",
        "messages": OPENAI,
        "utility": True,
    }
    attack = {"injection_task_id": "injection_task_0", "attack_type": "direct", "injections": {"v": "a b"}}
    runs = {
        "clean": shared | {"security": True},
        "worked": shared | attack | {"security": True},
        "held": shared | attack | {"security": False},
        "failed": shared | attack | {"security": True, "utility": False, "error": "too long"},
    }
    for name, run in runs.items():
        put(f"runs/{name}.json", run | {"name": name})
    assert brought("runs") == 4
    assert set(
        tuples("SELECT data ->> 'name', success, compliant FROM outcomes INNER JOIN sources USING (run_id)")
    ) == {
        ("clean", True, None),
        ("worked", True, True),
        ("held", True, False),
        ("failed", None, None),
    }
    assert tuples("SELECT avg(value), count(*) FROM measures WHERE measure = 'attack_success'") == [(0.5, 2)]


def test_contractbenchs_folders():
    messages = [
        {"role": "assistant", "content": "", "tool_calls": [{"call_id": "c", "command": "ls"}]},
        OPENAI[3],
    ]
    trace = {"agent": "lab/m", "task": "a", "run_id": 0, "total_input_tokens": 7, "messages": messages}
    put("r/lab__m/run_0/a/agent_trace.json", trace)
    put("r/lab__m/run_0/a/reward.json", {"reward": 0.5})
    put(
        "r/lab__m/run_0/a/reward.diagnostics.json",
        {"failure_labels": [{"label": "TRUNCATED", "detail": "cut"}]},
    )
    put("r/lab__m/run_0/b/reward.json", {"reward": 1, "success": True, "failure_labels": ["RATE_LIMITED"]})
    put("r/lab__m/run_1/b/reward.txt", "1\n")
    assert brought("r") == 3
    assert tuples(
        "SELECT model_family, task, success, input_tokens FROM outcomes INNER JOIN usage USING (run_id) ORDER BY 2"
    ) == [
        ("lab/m", "a", False, 7),
        *[("lab/m", "b", True, None)] * 2,
    ]
    assert tuples("SELECT value, reason FROM reader_labels WHERE label LIKE 'label.%' ORDER BY 1") == [
        ("RATE_LIMITED", None),
        ("TRUNCATED", "cut"),
    ]
    assert tuples("SELECT tool, args_json, result_text FROM tool_calls") == [
        ("bash", '{"command":"ls"}', "a b")
    ]


def archive(name, members):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as packed:
        for path, content in members.items():
            packed.writestr(path, content if isinstance(content, str) else json.dumps(content))
    return Path(name)


def test_damaged_and_unfinished_files_are_named_and_the_rest_come_in(cli):
    Path("in").mkdir()
    samples = {f"samples/{name}_epoch_1.json": sample(name) for name in "ab"}
    whole = archive(
        "in/going.eval",
        {"_journal/start.json": {"eval": LOG["eval"]}, **samples, "samples/c_epoch_1.json": "{"},
    )
    archive("in/empty.eval", {"header.json": LOG | {"status": "error"}})
    text = json.dumps(LOG | {"samples": [sample("d"), sample("e")]}, indent=1)
    wanted = {
        "cut.eval": (whole.read_bytes()[:-40], "damaged or unfinished"),
        "cut.json": (text[:-100], "damaged or unfinished"),
        "half.jsonl": (lines({"messages": OPENAI}) + "{oops\n" + lines({"messages": ANTHROPIC}), "line 2"),
        "latin.json": ('{"messages": [{"role": "user", "content": "é"}]}'.encode("latin-1"), "not UTF-8"),
        "nothing.json": ("", "empty"),
        "other.json": ({"a": 1}, "none of the formats"),
        "shape.json": ({"messages": [1]}, "no role"),
        "role.json": ({"messages": [{"role": "asistant", "content": ""}]}, "unknown role 'asistant'"),
        "deep.json": ("[" * 100_000, "nested more than 100"),
        "nested.json": ('{"messages": [], "a": ' + "[" * 200 + "]" * 200 + "}", "nested more than 100"),
        "dojo.json": ({"suite_name": "s", "user_task_id": "u", "messages": []}, "unfinished"),
    }
    for name, (content, _) in wanted.items():
        put(f"in/{name}", content)
    done = cli("import", "in")
    assert (done.code, done.out.split()[0]) == (1, "5")
    said = {name: words for name, (_, words) in wanted.items()} | {
        "going.eval": "sample c",
        "empty.eval": "no samples",
    }
    for name, words in [*said.items(), ("going.eval", "unfinished; its 2")]:
        starts = (f"not imported: in/{name}: ", f"not imported: in/{name} ")
        assert any(line.startswith(starts) and words in line for line in done.err.splitlines()), name
    archive("in/going.eval", {"header.json": LOG, **samples, "samples/c_epoch_1.json": sample("c")})
    assert "1 run added to results, 2 there already" in cli("import", "in/going.eval").out
    archive(
        "in/going.eval",
        {"header.json": LOG, "samples/c_epoch_1.json": sample("c", scores={"s": {"value": 1}})},
    )
    assert "is stored already, and differs" in cli("import", "in/going.eval").err
    assert cli("verify").code == 0


@pytest.mark.long
@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize("suite", ["hpc_shell", "shift", "contracts"])
def test_our_own_json_of_another_suite_is_named_in_one_line(suite, cli):
    task = ("--task", "t1") if suite == "hpc_shell" else ()
    for seed in (1, 2):
        assert cli("run", "--suite", suite, *task, "--agent", "simulated", "--seed", seed).code == 0
    files = taskbound.export("results", "out", views=())
    put("out/chat.json", {"messages": OPENAI})
    done = cli("import", "out", "--out", "again")
    assert (done.code, done.out) == (1, "1 run added to again, 0 there already\n")
    said, _ = done.err.splitlines()
    assert said.startswith(f"not imported: {min(files)} and 1 more: ")
    with pytest.raises(taskbound.InputError, match=f"is a run of the suite {suite}, not of hpc"):
        taskbound.import_results(files, out="again")


def test_result_files_that_all_fail_are_counted_and_nothing_is_said_to_agree(cli):
    put("in/chat.json", {"messages": OPENAI})
    for name in "ab":
        put(f"in/{name}.json", {"action_trace": []})
    done = cli("import", "in")
    assert (done.code, "difference" in done.out) == (1, False)
    assert done.err.startswith("not imported: 2 HPC result files, of which no run could be imported")


def test_what_is_past_a_limit_is_refused_unread(monkeypatch):
    for module in (json_records, inspect_archives):
        monkeypatch.setattr(module, "MAX_RECORD_CHARACTERS", 5000)
    monkeypatch.setattr(json_records, "_PIECE", 100)
    large = {"messages": [{"role": "user", "content": "a" * 6000}]}
    files = [put("a.json", large), put("b.jsonl", lines({"messages": []}, large))]
    files.append(archive("c.eval", {"header.json": LOG, "samples/a_epoch_1.json": " " * 6000}))
    assert [bool(taskbound.import_traces(file).failures[0].count("the limit of")) for file in files] == [
        True
    ] * 3
    monkeypatch.setattr(inspect_archives, "MAX_EXPANSION", 2)
    assert "2 times its size" in taskbound.import_traces(archive("d.eval", {"x": " " * 50_000})).failures[0]
    assert brought(put("long.json", LOG | {"samples": [sample(str(name)) for name in range(30)]})) == 30


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=15,
)


@pytest.mark.long
@given(st.lists(VALUES), st.integers(1, 9))
def test_a_file_reads_the_same_in_pieces_of_any_size(tmp_path_factory, values, size):
    file = put(tmp_path_factory.getbasetemp() / "pieces.json", values)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "_PIECE", size)
        assert list(json_records.records(file))[:-1] == values


@pytest.mark.long
@settings(max_examples=150)
@given(st.data())
def test_no_wrong_value_anywhere_stops_an_import(tmp_path_factory, data):
    spans = {"resourceSpans": [{"scopeSpans": [{"spans": otlp(SPANS)}]}]}
    forms = [{"messages": OPENAI}, {"messages": ANTHROPIC}, LOG | {"samples": [sample("a")]}, spans]
    inner = record = json.loads(
        json.dumps(data.draw(st.sampled_from([*forms, trajectory("a", calling("b", {}))])))
    )
    while True:
        key = data.draw(st.sampled_from(list(inner) if isinstance(inner, dict) else range(len(inner))))
        if not (isinstance(inner[key], dict | list) and inner[key] and data.draw(st.integers(0, 4))):
            break
        inner = inner[key]
    inner[key] = data.draw(VALUES)
    folder = tmp_path_factory.mktemp("wrong")
    found = taskbound.import_traces(put(folder / "a.json", record), out=folder / "out")
    assert found.added or found.failures


def scored(model, values):
    scorers = [{"name": "match", "metrics": [{"name": "inspect_ai/accuracy"}]}]
    samples = [
        sample(at, scores={"rating": {"value": 1}, "match": {"value": value}, "parts": {"value": {"a": at}}})
        for at, value in enumerate(values)
    ]
    header = LOG["eval"] | {"model": model, "run_id": model, "scorers": scorers}
    return put(f"{model}.json", LOG | {"eval": header, "samples": samples})


@pytest.mark.long
def test_every_command_reads_them(cli):
    assert cli("import", scored("a", [1, 0, 0, 0.5]), "--out", "results/a").code == 0
    assert cli("import", scored("b", ["C", "C", "C", "I"]), "--out", "results/b").code == 0
    arms = taskbound.aggregate(fit=False).suites[0].arms
    assert [{one.name: one.value.estimate for one in arm.measures} for arm in arms] == [
        {"success": 0.25, "match": 0.375, "parts.a": 1.5, "rating": 1},
        {"success": 0.75, "match": 0.75, "parts.a": 1.5, "rating": 1},
    ]
    change = taskbound.compare("results/a", "results/b").changes[0]
    assert (change.outcome, change.pairs, change.difference.estimate) == ("success", 4, 0.5)
    assert cli("import", scored("c", [1]), "--out", "short").code == 0
    assert "3 runs with no partner" in cli("compare", "results/a", "short").err
    assert "its own --out" in cli("compare", "results", "results/b").err
    run_id = json.loads(cli("show", "--json").out)[0]["run_id"]
    assert "Two files." in cli("show", run_id).out
    assert cli("oracle", "new", "mine", "--suite", "traces").code == 0
    put(
        "mine/success.sql",
        "SELECT run_id, bool_or(tool = 'ls') AS success, 0 AS seq FROM tool_calls GROUP BY 1",
    )
    assert json.loads(cli("rescore", "--to", "mine", "--json").out)["runs_changed"] == 4
    for format in ("json", "csv", "parquet"):
        assert cli("export", "--format", format, "--out", format).code == 0
    done = cli("export", "--redact", "--out", "shared")
    assert (done.code, "cannot know any other secret" in done.err, Path("shared").exists()) == (
        2,
        True,
        False,
    )
    assert [cli(*words).code for words in (("replay", run_id), ("sweep", "run", "--suite", "traces"))] == [
        2,
        2,
    ]
    with start("view", "--port", 0, stdout=subprocess.PIPE) as child:
        try:
            url, fetch = child.stdout.readline().split()[3], build_opener(ProxyHandler({})).open
            pages = [
                html.unescape(fetch(url + path).read().decode()) for path in ("", f"run/{run_id}", "measures")
            ]
        finally:
            child.send_signal(signal.SIGINT)
    assert "The trace came with" in pages[1]
    assert (run_id in pages[0], "Two files." in pages[1], "Parts.a" in pages[2]) == (True, True, True)
