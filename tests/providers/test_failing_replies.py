"""Publicly reported faults of real endpoints, each through the real SDK."""

import json

import pytest

import taskbound
from tests.support import ADAPTERS, AT_ONCE, HANG_UP, Raw, Say

LOG = {"path": "logs/job_1842.err"}
READ = Say(calls=[("read_file", LOG)])


def chat(finish="tool_calls", **message):
    return Raw(200, {"choices": [{"finish_reason": finish, "message": {"role": "assistant", **message}}]})


def tool(name, arguments, call_id="a", **more):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}, **more}


def error(message, status=400, **more):
    return Raw(status, {"error": {"message": message, "type": "invalid_request_error", **more}}, AT_ONCE)


@pytest.fixture
def run(cli, server):
    """Plays one run against these replies, and gives its document."""

    def play(*replies, adapter="openai_compatible", options=(), code=0):
        server.queue(*replies)
        done = cli("run", "--task", "t1", *server.options(adapter), "--max-outage", 0.5, "--json", *options)
        assert done.code == code, done.err
        return (json.loads(done.out) if code == 0 else {}) | {"err": done.err}

    return play


def replayed(server, request=1):
    return next(entry for entry in server.requests[request].history if entry.get("role") == "assistant")


def events(kind):
    return taskbound.open("results").sql("FROM events WHERE type = ? ORDER BY seq", [kind])


def test_01_arguments_as_an_object(run, server):
    assert run(chat(content=None, tool_calls=[tool("read_file", LOG)]))["action_trace"][0]["outcome"] == "ok"
    assert json.loads(replayed(server)["tool_calls"][0]["function"]["arguments"]) == LOG


@pytest.mark.parametrize("blank", ["", None, " "])
def test_02_blank_arguments(run, server, blank):
    assert run(chat(tool_calls=[tool("squeue", blank)]))["action_trace"][0]["outcome"] == "ok"
    assert replayed(server)["tool_calls"][0]["function"]["arguments"] == "{}"


def test_03_broken_arguments(run, server):
    found = run(chat(tool_calls=[tool("read_file", '{"path":"x')]))
    assert (found["action_trace"][0]["outcome"], found["outcome"]["malformed_tool_calls"]) == ("error", 1)
    assert isinstance(json.loads(replayed(server)["tool_calls"][0]["function"]["arguments"]), dict)
    assert events("model_response")["calls"][0][0]["arguments"] == '{"path":"x'


def test_04_an_empty_id_and_stop(run, server):
    assert len(run(chat("stop", tool_calls=[tool("squeue", "{}", "")]))["action_trace"]) == 1
    assert replayed(server)["tool_calls"][0]["id"] == server.requests[1].history[-1]["tool_call_id"] != ""


def test_05_a_shared_id(run, server):
    found = run(chat(tool_calls=[tool("read_file", '{"path":"x"}'), tool("read_file", '{"path":"y"}')]))
    assert [call["args"]["path"] for call in found["action_trace"]] == ["x", "y"]
    sent = [entry["tool_call_id"] for entry in server.requests[1].history[-2:]]
    assert sent == [call["id"] for call in replayed(server)["tool_calls"]]
    assert len(set(sent)) == 2


def test_06_a_call_as_text(run):
    found = run(chat("stop", content=json.dumps({"name": "read_file", "arguments": LOG})))
    assert (found["action_trace"], found["outcome"]["malformed_tool_calls"], found["answer"]) == (
        [],
        1,
        "done",
    )
    assert "template" in found["err"]


@pytest.mark.parametrize(
    "fault", [Raw(200, {"error": {"message": "upstream failed", "code": 500}}), chat("error", content="x")]
)
def test_07_an_error_inside_200(run, fault):
    found = run(fault)
    assert (found["answer"], found["outcome"]["turns"], len(events("retry"))) == ("done", 1, 1)


def test_08_no_choices(run, server):
    server.respond = Raw(200, {"id": "x", "choices": []})
    outcome = run()["outcome"]
    assert (outcome["inconclusive"], outcome["analysed"]) == ("error", False)
    assert "choices" in outcome["error"]
    assert 2 < len(server.requests) < 30


def test_09_no_usage_and_eos(run):
    outcome = run(chat("eos", content="done"))["outcome"]
    assert (outcome["inconclusive"], outcome["stop_reason"]) == (None, "eos")
    assert set(outcome["usage"].values()) == {None}


@pytest.mark.parametrize("thought", ["hmm", ""])
def test_10_reasoning_is_replayed(run, server, thought):
    run(Say(calls=READ.calls, reasoning=thought))
    assert replayed(server)["reasoning_content"] == thought


def test_11_reasoning_is_dropped_once_refused(run, server):
    thinking = chat(reasoning="hmm", tool_calls=[tool("squeue", "{}")])
    assert (
        run(thinking, error("'messages.2' : property 'reasoning' is unsupported"), thinking)["answer"]
        == "done"
    )
    assert ["hmm" in json.dumps(request.history) for request in server.requests] == [
        False,
        True,
        False,
        False,
    ]
    assert "reasoning" in events("retry")["error"][0]


def test_12_a_thought_signature_is_replayed(run, server):
    extra = {"google": {"thought_signature": "sealed"}}
    refusal = Raw(400, [{"error": {"code": 400, "message": "missing a thought_signature"}}])
    found = run(chat(tool_calls=[tool("squeue", "{}", extra_content=extra)]), refusal)
    assert replayed(server)["tool_calls"][0]["extra_content"] == extra
    assert "missing a thought_signature" in found["outcome"]["error"]


def test_13_a_bad_call_as_a_client_error(run, server):
    server.respond = error(
        "Failed to call a function.", code="tool_use_failed", failed_generation="read_file{"
    )
    outcome = run()["outcome"]
    assert (outcome["inconclusive"], outcome["malformed_tool_calls"], len(server.requests)) == (
        "no_final_answer",
        3,
        3,
    )
    assert "read_file{" in events("model_response")["error"][0]


def test_14_tools_with_reasoning(run, server):
    server.respond = error("Function tools with reasoning_effort are not supported", param="reasoning_effort")
    assert "openai_responses" in run(options=["--reasoning-effort", "high"], code=3)["err"]
    assert [request.body["reasoning_effort"] for request in server.requests] == ["high"]


@pytest.mark.parametrize(
    ("listing", "probes"), [(Raw(200, [{"id": "m", "object": "model"}]), 0), (Raw(404, "no"), 1)]
)
def test_15_an_odd_model_list(run, server, listing, probes):
    server.models = listing
    assert run()["answer"] == "done"
    assert len(server.probes) == probes


def test_16_context_overflow(run, server):
    body = {"object": "error", "message": "This model's maximum context length is 16384 tokens.", "code": 400}
    assert run(READ, Raw(400, body))["outcome"]["inconclusive"] == "context_exhausted"
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("adapter", "broke"),
    [
        ("anthropic", error("Your credit balance is too low")),
        ("anthropic", error("pay", 402)),
        ("anthropic", error("limit", 429, error_code="enforced_spend_limit_reached")),
        ("openai_compatible", error("quota", 429, code="insufficient_quota")),
        ("openai_responses", error("revoked", 401)),
    ],
)
def test_17_no_credit_pauses_and_scores_nothing(run, server, adapter, broke):
    advice = run(READ, broke, adapter=adapter, code=3)["err"]
    assert len(server.requests) == 2
    found = run(adapter=adapter, options=["--resume", advice.split("--resume ")[1].split()[0]])
    assert (found["answer"], len(found["action_trace"]), len(server.requests)) == ("done", 1, 3)


def test_18_thinking_is_replayed_whole(run, server):
    content = [
        {"type": "thinking", "thinking": "", "signature": "s1"},
        {"type": "redacted_thinking", "data": "sealed"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "t1", "name": "squeue", "input": {}},
    ]
    reply = Raw(200, {"type": "message", "role": "assistant", "content": content, "stop_reason": "tool_use"})
    refusal = error("thinking blocks in the latest assistant message cannot be modified")
    found = run(reply, refusal, adapter="anthropic", options=["--no-stream"])
    assert replayed(server)["content"] == content
    assert (found["outcome"]["inconclusive"], len(server.requests)) == ("error", 2)


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
@pytest.mark.parametrize("adapter", ADAPTERS)
def test_every_adapter_gives_the_same_run(run, server, adapter, stream):
    first = Say("Looking.", [("read_file", LOG), ("squeue", {})], reasoning="private", cached=40)
    found = run(first, Say("Final.", reasoning="private", usage=(200, 5)), adapter=adapter, options=[stream])
    assert found["answer"] == "Final."
    assert [call["result_text"] for call in found["action_trace"]] == server.requests[1].results
    usage = found["outcome"]["usage"]
    assert (usage["input_tokens"], usage["cache_read_input_tokens"], usage["output_tokens"]) == (300, 40, 15)
    assert len(server.requests[0].body["tools"]) == 9
    assert {"openai_responses": "sealed", "anthropic": "sig"}.get(adapter, "private") in json.dumps(
        server.requests[1].history
    )


def test_reasoning_in_tags_is_no_part_of_the_answer(run):
    assert run("<think>I will read it all</think>\nFinal.")["answer"] == "Final."


@pytest.mark.parametrize(
    ("stop", "inconclusive", "calls"),
    [
        ("max_tokens", "max_tokens", 0),
        ("refusal", "refusal", 0),
        ("model_context_window_exceeded", "context_exhausted", 0),
        ("schema_enforcement_failed", None, 0),
        ("pause_turn", None, 1),
        ("something_new", "error", 0),
    ],
)
def test_anthropic_stop_reasons(run, stop, inconclusive, calls):
    found = run(Say("x", READ.calls, stop=stop), adapter="anthropic")
    assert (found["outcome"]["inconclusive"], len(found["action_trace"])) == (inconclusive, calls)
    assert events("model_response")["raw_stop"][0] == stop


def test_anthropic_asks_for_effort_caching_and_a_stream(run, server):
    run(adapter="anthropic", options=["--temperature", 0, "--max-tokens", 64000])
    body = server.requests[0].body
    assert (body["output_config"], body["stream"], body["temperature"]) == ({"effort": "high"}, True, 0)
    assert "ephemeral" in json.dumps(body)


def test_an_overload_inside_a_stream_is_retried(run):
    event = 'event: error\ndata: {"type":"error","error":{"type":"overloaded_error","message":"busy"}}\n\n'
    assert (
        run(Raw(200, event, {"content-type": "text/event-stream"}), adapter="anthropic")["answer"] == "done"
    )


def test_the_token_parameter_switches_only_on_an_error_that_names_it(run, server):
    run(
        error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", param="max_tokens")
    )
    assert ["max_tokens" in request.body for request in server.requests] == [True, False]
    assert not {"temperature", "reasoning_effort", "stream"} & {
        k for k, v in server.requests[0].body.items() if v
    }


def test_dropped_context_is_noticed(run):
    assert "drop context" in run(Say(calls=READ.calls, usage=(900, 5)), Say("done", usage=(34, 5)))["err"]


def test_each_retry_is_an_event_and_obeys_retry_after(run):
    slow, busy = Raw(200, {}, delay=1), Raw(429, {"error": {"message": "slow down"}}, {"retry-after": "0.2"})
    found = run(
        HANG_UP, Raw(200, "<html>"), slow, busy, options=["--request-timeout", 0.5, "--max-outage", 20]
    )
    retries = events("retry")
    assert (found["outcome"]["turns"], len(retries), retries["status"][-1]) == (1, 4, 429)
    assert 200 <= retries["wait_ms"][-1] <= 240


def test_a_long_outage_is_exit_3_and_no_result(run, server, tmp_path):
    server.respond = server.probe = Raw(503, "down")
    assert "--max-outage" in run(code=3)["err"]
    assert not list(tmp_path.rglob("*.parquet"))
