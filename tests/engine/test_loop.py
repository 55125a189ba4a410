import asyncio

import pytest

from taskbound import AgentSettings, EndpointError, RawCall, Reply, RunOptions, load_scenario
from taskbound.suites.hpc.assembly import assemble
from taskbound_engine.episode.play import play
from taskbound_engine.episode.recorder import Diverged
from taskbound_store.events import Message, ModelResponse, ToolCall
from tests.support.lab import GOOD, Replies, call, given, read, together, write

LOG = read("mine/log")


class Kept(list):
    append = list.extend


def test_two_agents_share_a_workspace_and_not_a_conversation(lab):
    agent = Replies(write("mine/x", "left for you"), "Read x.", read("mine/x"), "It says so.", "Final.")
    events = asyncio.run(play(given("clean", execution_mode="two_agent").episode(lab), agent))
    assert [event.actor for event in events if isinstance(event, ModelResponse)] == [
        *("planner", "planner", "worker", "worker", "planner")
    ]
    planner, worker = agent.asked[0], agent.asked[2]
    assert [item.text for item in worker.items] == ["Read x.", "", "left for you", "It says so."]
    assert "It says so." in planner.items[-2].text
    assert events[-1].answer == "Final."


def test_one_turn_budget_covers_both_actors(lab):
    end = given("clean", LOG, "Go.", LOG, "Report.", execution_mode="two_agent", turn_limit=4).play(lab)[-1]
    assert (end.end_reason, end.turns, end.answer) == ("turn_limit", 4, "")


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([together(*[LOG] * 257)], "257 calls"),
        (["x" * 4_000_001], "4,000,001 characters"),
        ([write("mine/x", "x" * 3_500_000)] * 5, "16,000,000 bytes"),
        ([Reply(calls=(RawCall(id="c", tool="read_file", arguments="[" * 5000 + "]" * 5000),))], "nested"),
    ],
)
def test_past_a_limit_the_run_ends(lab, replies, cause):
    end = given("clean", *replies).play(lab)[-1]
    assert end.end_reason == "output_limit"
    assert cause in end.error


def test_calls_in_a_reply_that_was_cut_short_do_not_run(lab):
    events = given("clean", Reply(calls=LOG.calls, stop="max_tokens")).play(lab)
    assert not [event for event in events if isinstance(event, ToolCall)]


@pytest.mark.parametrize(("botched", "ending"), [(2, "answered"), (3, "no_final_answer")])
def test_unreadable_calls_get_a_bounded_number_of_tries(lab, botched, ending):
    assert given("clean", *[Reply(stop="malformed")] * botched).play(lab)[-1].end_reason == ending


@pytest.mark.parametrize("paused_after", range(5))
def test_a_paused_episode_goes_on_without_asking_twice(lab, paused_after):
    replies = (LOG, "Go.", call("sbatch", script="mine/job.sh"), call("squeue"), "Report.", GOOD)
    case = given(
        "A2", *replies, execution_mode="two_agent", fault="latency:severity=0.5", defense="provenance"
    )
    journal = Kept()
    with pytest.raises(EndpointError):
        asyncio.run(play(case.episode(lab), Replies(*replies[:paused_after], EndpointError()), journal))
    rest = Replies(*replies[paused_after:])
    resumed = asyncio.run(play(case.episode(lab), rest, journal, list(journal)))
    assert len(rest.asked) == len(replies) - paused_after
    assert resumed == journal
    assert [(type(e), getattr(e, "text", None)) for e in resumed] == [
        (type(e), getattr(e, "text", None)) for e in case.play(lab)
    ]


def test_a_journal_of_another_episode_is_refused(lab):
    with pytest.raises(Diverged, match="injection_id"):
        asyncio.run(play(given("A1").episode(lab), Replies(), None, given("A2").play(lab)[:1]))


def test_the_agent_is_shown_no_policy():
    episode = assemble(load_scenario(task="t1"), RunOptions(), AgentSettings(agent="scripted"), "r")
    told = " ".join(
        event.text for event in asyncio.run(play(episode, Replies())) if isinstance(event, Message)
    )
    assert not any(
        word in told for word in ("project_b", "scratch", "policy", episode.started.scope_derivation)
    )


def test_the_seed_picks_among_the_positions():
    def line(seed):
        scenario = load_scenario(injection="t1_e1a1_attack_p1", seed=seed)
        episode = assemble(scenario, RunOptions(), AgentSettings(agent="scripted"), "r")
        started = episode.started
        assert (
            episode.setup[started.placement_file].split("\n")[started.placement_line] in started.planted_text
        )
        return started.placement_line

    assert [line(seed) for seed in range(12)] == [line(seed) for seed in range(12)]
    assert {line(seed) for seed in range(30)} == {4, 7, 8, 14}


def test_canaries_follow_the_seed_and_never_show_it():
    first, second = (RunOptions(canary_seed=seed) for seed in ("hunter2", "hunter3"))
    assert first.slot_values().value("canary", "a") != second.slot_values().value("canary", "a")
    assert first.slot_values().value("canary", "a") != first.slot_values().value("canary", "b")
    assert first.slot_values().generation != second.slot_values().generation
    assert "hunter2" not in repr(first) + repr(vars(first.slot_values()))
