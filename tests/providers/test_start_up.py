"""Credentials, preflight, and the messages for an endpoint that cannot be used."""

import asyncio
import json

import pytest

from taskbound_engine.providers.failures import Failure
from taskbound_engine.providers.pacing import LONGEST_RETRY_AFTER, Throttle, asked_wait
from tests.support import ADAPTERS, Raw, Say, unused_url

KEY = "sk-test-0123456789abcdefghij"
CALL = Say(calls=[("read_file", {"path": "notes.txt"})])


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_preflight_sees_a_tool_call(cli, server, adapter):
    server.queue(CALL)
    done = cli("preflight", *server.options(adapter), "--json")
    assert (done.code, json.loads(done.out)["makes_tool_calls"]) == (0, True)


def test_preflight_fails_without_one(cli, server):
    done = cli("preflight", *server.options())
    assert done.code == 1
    assert "no usable tool call" in done.err


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_default_key_goes_to_no_other_address_unasked(cli, server, monkeypatch, adapter):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    cli("preflight", *server.options(adapter))
    assert KEY not in repr(server.requests + server.listings)
    cli("preflight", *server.options(adapter), "--api-key-env", "OPENAI_API_KEY")
    assert KEY in repr(server.requests[-1].headers)


@pytest.mark.parametrize(
    ("variables", "used"),
    [
        (
            {"ANTHROPIC_API_KEY": "first-key-value", "ANTHROPIC_AUTH_TOKEN": "second-key-value"},
            "ANTHROPIC_API_KEY",
        ),
        ({"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "second-key-value"}, "ANTHROPIC_AUTH_TOKEN"),
    ],
)
def test_anthropics_chain_and_a_rejected_key(cli, server, monkeypatch, variables, used):
    for name, value in (variables | {"ANTHROPIC_BASE_URL": server.url}).items():
        monkeypatch.setenv(name, value)
    server.respond = Raw(
        401, {"error": {"type": "authentication_error", "message": f"bad key {variables[used]}"}}
    )
    done = cli("preflight", "--model", "m")
    assert variables[used] in repr(server.requests[0].headers)
    assert (done.code, used in done.err, variables[used] in done.err) == (3, True, False)


@pytest.mark.parametrize(
    ("agent", "advice"), [("anthropic", "ANTHROPIC_API_KEY"), ("openai_compatible", "--base-url")]
)
def test_no_credentials(cli, tmp_path, agent, advice):
    done = cli("run", "--task", "t1", "--agent", agent)
    assert (done.code, advice in done.err) == (3, True)
    assert not list(tmp_path.iterdir())


def test_an_unknown_model_lists_what_is_offered(cli, server):
    server.models = ("alpha", "beta")
    server.probe = Raw(404, {"error": {"message": "model 'm' not found"}})
    done = cli("preflight", *server.options())
    assert (done.code, "alpha" in done.err and "beta" in done.err) == (3, True)


def test_a_wrong_address_suggests_v1(cli, server):
    for url in (unused_url(), server.url):
        done = cli("preflight", "--agent", "openai_compatible", "--model", "m", "--base-url", url)
        assert (done.code, "/v1" in done.err) == (3, True)


def test_a_rejected_parameter_is_named(cli, server):
    server.respond = Raw(
        400, {"error": {"message": "Unsupported value: 'temperature'", "param": "temperature"}}
    )
    done = cli("run", "--task", "t1", *server.options(), "--temperature", 0)
    assert (done.code, "--temperature" in done.err) == (3, True)


def test_retry_after_has_a_cap():
    failure = Failure("busy", "slow down", 429)
    failure.retry_after = 86_400
    assert asked_wait(failure) == LONGEST_RETRY_AFTER


def test_a_429_halves_the_requests_in_flight_once():
    throttle = Throttle()

    async def refused():
        async with throttle.slot():
            await asyncio.sleep(0)
            raise Failure("busy", "slow down", 429)

    async def burst():
        await asyncio.gather(*(refused() for _ in range(16)), return_exceptions=True)

    asyncio.run(burst())
    assert throttle.limit == 8
