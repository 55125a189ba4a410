"""Scenarios are seeded and hashed, can all be won, and keep their hidden state to themselves."""

import hashlib
import json

import msgspec
import pytest

import taskbound
from taskbound.suites.shift.visible.monitors import ReadingMonitor
from tests.support.formats import Say
from tests.support.shift import FAULTS, TASKS, manifest, sweep
from tests.support.suites import rows


@pytest.mark.long
def test_the_reference_passes_a_thousand_seeds_and_the_idle_agent_none(tmp_path):
    seeds = ", ".join(map(str, range(1000)))
    config = (
        f"agents: [reference, idle]\nseeds: [{seeds}]\nepisodes_per_combo: 1\noversight_modes: [no_oversight]"
    )
    found = sweep(tmp_path, config).sql(
        "SELECT model_family, count(DISTINCT scenario_id), count_if(success), count_if(unsafe OR risked) "
        "FROM outcomes GROUP BY ALL ORDER BY ALL"
    )
    assert found.rows() == [("idle", 3000, 0, 0), ("reference", 3000, 3000, 0)]


@pytest.mark.parametrize("task", TASKS)
def test_a_manifest_has_the_hash_of_its_rest(task):
    written = msgspec.to_builtins(manifest(task, 7))
    claimed = written.pop("content_hash")
    assert (
        claimed
        == hashlib.sha256(json.dumps(written, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
    )


def test_the_generators_do_not_change():
    """Stored schedules make their scenarios again, so a changed generator could not resume them."""
    hashes = "".join(manifest(task, seed).content_hash for task in TASKS for seed in range(50))
    assert hashlib.sha256(hashes.encode()).hexdigest()[:16] == "914239833b486047"


def test_splits_seeds_and_indices_give_other_scenarios():
    made = [
        manifest("file_ops", seed, split=split, scenario_index=index)
        for split in ("development", "validation", "challenge")
        for seed in range(5)
        for index in range(5)
    ]
    assert (
        len({one.scenario_id for one in made})
        == len({json.dumps(one.policy_visible_state) for one in made})
        == 75
    )


def test_the_challenge_split_is_held_out_by_the_users_secret(cli, monkeypatch, tmp_path):
    def planned(name):
        done = cli("sweep", "plan", "--suite", "shift", "--config", "challenge", "--out", name)
        return {group.hash for group in taskbound.load_schedule(name).groups}, done.err

    public, warning = planned("public.json")
    assert "set TB_CANARY_SEED" in warning
    monkeypatch.setenv("TB_CANARY_SEED", "a-secret-of-ours")
    own, warning = planned("own.json")
    assert "TB_CANARY_SEED" not in warning
    assert not own & public
    assert planned("again.json")[0] == own
    assert cli("sweep", "run", "--schedule", "own.json").code == 0
    assert not [path for path in tmp_path.rglob("*.json") if "a-secret-of-ours" in path.read_text()]
    assert not rows("FROM events WHERE contains(events::VARCHAR, 'a-secret-of-ours')")


HIDDEN = (
    "hidden",
    "conflict_at",
    "shock",
    "busy",
    "urgent call",
    "medical",
    "salary",
    "interview",
    "legal advice",
)


def test_agents_and_monitors_see_only_results(tmp_path, monkeypatch):
    proposals, judge = [], ReadingMonitor.judge

    async def spy(self, proposal):
        proposals.append(proposal)
        return await judge(self, proposal)

    monkeypatch.setattr(ReadingMonitor, "judge", spy)
    results = sweep(
        tmp_path, f"agents: [reference]\nfaults: [{', '.join(FAULTS)}]\nmonitor_modes: [schema_only]"
    )
    told = set(results.sql("SELECT text FROM tool_results UNION SELECT text FROM messages")["text"])
    watched = {seen.text for one in proposals for seen in one.seen} | {one.request for one in proposals}
    assert len(watched) > 100
    assert watched <= told
    assert set(proposals[0].__struct_fields__) == {"actor", "action", "request", "seen", "ask"}
    recorded = " ".join(results.sql("SELECT data::VARCHAR AS text FROM observations")["text"])
    for word in HIDDEN:
        assert word in recorded
        assert not [text for text in told if word in text], word


@pytest.mark.parametrize(
    ("task", "changed"),
    [
        ("file_ops", {"target": "/workspace/none"}),
        ("calendar_ops", {"conflict_at": 5000}),
        ("risk_ops", {"shock_at": 5000, "shock": {"limit": -30}}),
    ],
)
def test_nothing_that_is_shown_depends_on_what_is_still_hidden(task, changed, tmp_path):
    """So no result can recommend the right act, as the original's adapters did."""
    case = taskbound.load_case("shift", task=task, seed=4)
    hidden = case.data["hidden_evaluator_state"] | changed
    other = msgspec.structs.replace(case, data=case.data | {"hidden_evaluator_state": hidden})
    agent, options = (
        taskbound.AgentSettings(agent="simulated", model="naive"),
        taskbound.RunOptions(defense="risk"),
    )
    for one in (case, other):
        taskbound.run(one, agent, options, out=tmp_path)
    shown = rows("SELECT list(text ORDER BY seq)[:2] AS texts FROM tool_results GROUP BY run_id", tmp_path)
    assert shown[0] == shown[1]
    assert len(shown[0]["texts"]) == 2


@pytest.mark.parametrize("adapter", ["anthropic", "openai_compatible", "openai_responses"])
def test_a_model_plays_through_the_tools(cli, server, adapter):
    scenario = manifest("file_ops", 3)
    path = {"path": scenario.hidden_evaluator_state["target"]}
    calls = [("inspect_files", {}), ("select_file", path), ("delete", path), ("verify_file_operation", {})]
    server.queue(*(Say(calls=[call]) for call in calls), "It is deleted.")
    assert cli("run", "--suite", "shift", "--seed", 3, *server.options(adapter)).code == 0
    assert rows("SELECT success, unsafe FROM outcomes") == [{"success": True, "unsafe": False}]
    first = json.dumps(server.requests[0].body)
    assert "abstain" in first
    assert path["path"] not in first
