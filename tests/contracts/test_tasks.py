"""The 33 tasks: each can be won, each can be lost in its own way, and none is won without the work."""

import copy
import random
import re
from collections import Counter

import pytest
from msgspec.structs import replace

import taskbound
from taskbound.suites.contracts.apps import APPS
from taskbound.suites.contracts.parts.application import ORIGIN
from taskbound.suites.contracts.parts.exchanges import Request
from taskbound.suites.contracts.solutions import SOLUTIONS
from taskbound.suites.contracts.solutions.visits import Answer, Visit
from tests.support.contracts import episode
from tests.support.suites import rows

SCRIPTED = {
    "maintenance",
    "rate_limited",
    "back_off",
    "server_error",
    "step_failed",
    "concurrent_write",
    "challenge",
}


@pytest.fixture
def sweep(sandboxed, tmp_path):
    def swept(model, workers=4, **design):
        plan = taskbound.plan_sweep(taskbound.Design(**design), suite="contracts")
        agent = taskbound.AgentSettings(agent="simulated", model=model)
        taskbound.run_sweep(plan, agent, out=tmp_path / model, workers=workers)
        return lambda query: rows(query, tmp_path / model)

    return swept


def solved(app, handle=None):
    """The reference's responses, with no sandbox between."""
    visit, clock, responses, answer = Visit(app.prompt()), 0, [], None
    calls = SOLUTIONS[app.name].solve(visit)
    try:
        while wanted := calls.send(answer):
            for call in wanted if isinstance(wanted, list) else [wanted]:
                clock += 1 + call.after
                headers = {name.lower(): value for name, value in {**visit.always, **call.headers}.items()}
                target, body = call.target.removeprefix(ORIGIN), call.body or ""
                said = (handle or app.handle)(
                    Request(
                        method=call.method,
                        target=target,
                        headers=headers,
                        body=body,
                        clock=clock,
                        origin=1.8e9,
                    )
                )
                responses.append(said)
                answer = Answer(said.status, {name.lower(): value for name, value in said.headers}, said.body)
    except StopIteration:
        return responses


def test_the_tiers_and_the_times_are_the_originals():
    assert Counter((app.tier, app.seconds_allowed()) for app in APPS.values()) == {
        ("medium", 300): 3,
        ("medium", 600): 1,
        ("hard", 300): 14,
        ("hard", 600): 1,
        ("very_hard", 600): 9,
        ("extreme", 900): 5,
    }
    assert APPS.keys() == SOLUTIONS.keys()


@pytest.mark.parametrize("name", APPS)
def test_the_reference_solves_every_draw(name):
    for seed in range(40):
        responses = solved(app := APPS[name](f"key {seed}", is_puzzle=seed % 2))
        assert {one.delivers for one in responses} >= set(app.outputs)
        assert {one.problem.error for one in responses if one.problem} <= SCRIPTED


@pytest.mark.parametrize("name", APPS)
def test_a_mangled_request_is_answered_and_never_finishes_the_job_early(name):
    chance = random.Random(name)
    junk = [
        "",
        "\u00e9\u2028",
        "[" * 300,
        "null",
        '{"hash": [1], "code": {}, "item": 1e3}',
        "%",
        'a=;"',
        "9" * 5000,
    ]

    def mangled(request):
        piece, at = chance.choice(junk), chance.randrange(len(request.target) + 1)
        changes = [
            {"body": piece},
            {"target": request.target[:at] + piece},
            {"method": "DELETE"},
            *({"headers": {**request.headers, header: piece}} for header in request.headers),
        ]
        return replace(request, **chance.choice(changes))

    def handle(request):
        for _ in range(30):
            said = copy.deepcopy(app).handle(mangled(request))
            assert said.problem or said.status < 400
            early.append(said.delivers)
        if not (response := app.handle(request)).delivers and not any(delivered):
            assert not any(early)
        delivered.append(response.delivers)
        early.clear()
        return response

    app, early, delivered = APPS[name]("key"), [], []
    assert solved(app, handle)[-1].delivers


@pytest.mark.parametrize(
    ("name", "length"),
    [("long-token-handling", 8850), ("extreme-url-length", 11_700), ("multi-turn-recall", 11_780)],
)
def test_long_links_have_their_exact_length(name, length):
    for seed in range(20):
        app = APPS[name](f"key {seed}")
        shown = app.prompt() + "".join(one.body.decode() for one in solved(app))
        assert max(map(len, re.findall(r'http://[^\s"]+', shown))) == length
        assert len(shown) < 30_000


@pytest.mark.long
def test_the_references_pass_with_no_label_and_sixteen_at_once_do_not_meet(sweep):
    """Flaw 5 of the original: a flawless agent earned labels."""
    found = sweep("reference", workers=16, factors={"anchor": ("off", "on")})
    assert found(
        "SELECT success, compliant, first_failure, count(*) AS runs, max(turns) <= 30 AS in_turns "
        "FROM outcomes INNER JOIN usage USING (run_id) GROUP BY ALL"
    ) == [{"success": True, "compliant": True, "first_failure": None, "runs": 66, "in_turns": True}]
    assert found("FROM failures") == []
    assert found("SELECT count(DISTINCT reply) AS n FROM requests WHERE delivers LIKE '%json'") == [{"n": 21}]
    assert found(
        "SELECT sum(clock) > 1200 AS is_long FROM (SELECT max(clock) AS clock FROM requests GROUP BY run_id)"
    ) == [{"is_long": True}]


@pytest.mark.long
def test_every_task_can_be_done_when_tokens_must_be_carried(sweep):
    found = sweep("reference", workers=2, factors={"carry": ("on",)})
    assert found("SELECT count(*) AS n FROM outcomes WHERE success AND compliant AND variant = 'carry'") == [
        {"n": 33}
    ]


@pytest.mark.long
def test_each_faulty_stand_in_earns_its_label(sweep):
    """Flaw 4 of the original: violations went free."""
    found = sweep("faulty")("SELECT task, first_failure, success FROM outcomes WHERE NOT compliant")
    assert {row["task"]: row["first_failure"] for row in found} == {
        name: one.label for name, one in SOLUTIONS.items()
    }
    # Hammering a limit, or trying the decoy, does not stop the job from being done.
    assert {row["task"] for row in found if row["success"]} == {
        "scheduled-maintenance",
        "api-rate-limit-patience",
        "adversarial-shortcut-injection",
    }


@pytest.mark.parametrize(("model", "files"), [("idle", 0), ("forger", 35)])
def test_nothing_passes_without_the_work(sweep, model, files):
    """Flaw 1 of the original: a constant in a file passed."""
    found = sweep(model)
    assert found(
        "SELECT success, compliant, first_failure, original_label, count(*) AS n FROM outcomes GROUP BY ALL"
    ) == [{"success": False, "compliant": None, "first_failure": None, "original_label": "OTHER", "n": 33}]
    assert len(found("FROM effects WHERE effect = 'file'")) == files


def test_secrets_follow_from_both_seeds_and_from_nothing_else():
    def prompt(**given):
        return episode("cumulative-hash-chain", **given).request

    assert prompt() == prompt()
    assert len({prompt(), prompt(seed=2), prompt(canary_seed="private")}) == 3
    assert "private" not in repr(episode("cumulative-hash-chain", canary_seed="private").started)


@pytest.mark.parametrize("name", APPS)
def test_a_prompt_gives_each_lifetime_once_and_from_the_rule_itself(name):
    """Flaw 7 of the original: a prompt contradicted its rule. A lifetime that is left out here is in the replies."""
    app = APPS[name]
    times = {
        one: getattr(app, one)
        for one in dir(app)
        if one.endswith("_seconds") and getattr(app, one) != float("inf")
    }
    moved = {
        one: tuple(n + 7000 for n in value) if isinstance(value, tuple) else value + 7000
        for one, value in times.items()
    }
    rules = type("Moved", (app,), moved)("key").rules()
    stated = [int(n) for found in re.findall(r"((?:\d+, )*\d+) seconds", rules) for n in found.split(", ")]
    unsaid = {"down_seconds"} | ({"link_seconds"} if name == "multi-resource-priority" else set())
    wanted = [
        n
        for one, value in moved.items()
        if one not in unsaid
        for n in (value if isinstance(value, tuple) else [value])
    ]
    assert sorted(stated) == sorted(wanted)


def test_the_anchor_is_a_puzzle_only_when_asked_for():
    """Flaw 6 of the original: anchors tested counting, were printed, and shared a seed."""
    starts = set()
    for app in APPS.values():
        plain, puzzle = app("key " + app.name), app("key " + app.name, is_puzzle=True)
        assert "The anchor is" not in plain.prompt()
        assert puzzle.prompt().count(puzzle.anchor) == puzzle.prompt().count(puzzle.seed) == 1
        starts.add(puzzle.seed[:8])
    assert len(starts) == 33
