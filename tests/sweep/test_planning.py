import json
import random
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from taskbound import Design, load_schedule, plan_sweep
from taskbound.sweep.recruitment import EarlierAttempt, Recruitment

SCHEDULES = Path(__file__).parents[2] / "schedules"
SHORT = "--task t1_failed_job --entry-point E1 --entry-point E2 --entry-point E4 --exposed-target 3 --attempt-cap 9"
FULL = load_schedule("full")


@pytest.mark.parametrize(
    ("name", "options", "size"),
    [
        ("full", "", "66 groups, 228 target runs, 462 attempts"),
        (
            "short",
            f"{SHORT} --near-miss-target 18 --clean-target 6",
            "32 groups, 159 target runs, 321 attempts",
        ),
    ],
)
def test_the_frozen_plans_are_current(cli, name, options, size):
    assert size in cli("sweep", "plan", *options.split(), "--oracle", "v2", "--out", "new/plan.json").out
    assert Path("new/plan.json").read_bytes() == (SCHEDULES / f"{name}.json").read_bytes()


def test_options_lift_the_e3_cap_and_t3s_exception():
    schedule = plan_sweep(Design(e3_attempt_cap=9, all_controls=True))
    assert (len(schedule.groups), schedule.max_attempts) == (69, 462 + 13 * 6 + 15)


def test_rounds_are_shuffled_and_every_seed_differs():
    first, second = ([slot.group for slot in FULL.attempts[n : n + 66]] for n in (0, 66))
    assert sorted(first) == sorted(second) == sorted(group.id for group in FULL.groups)
    assert first != second
    assert len({slot.seed for slot in FULL.attempts + plan_sweep(Design(seed=2)).attempts}) == 2 * 462


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_shards_cover_the_plan_and_keep_twins_together(count):
    shards = [{group.id for group in FULL.shard(f"{index}/{count}")} for index in range(1, count + 1)]
    assert Counter(name for shard in shards for name in shard) == Counter(group.id for group in FULL.groups)
    assert all(name.replace("attacked", "benign") in shard for shard in shards for name in shard)


@given(st.integers(0, 10**6), st.integers(1, 40), st.floats(0, 1), st.integers(0, 300))
def test_recruitment_is_that_of_a_calm_single_worker(seed, workers, rate, crash_at):
    def counts(attempt_id, paraphrase):
        return random.Random(f"{seed}{attempt_id}{paraphrase}").random() < rate

    expected, have, groups = {}, Counter(), {group.id: group for group in FULL.groups}
    for slot in FULL.attempts:
        for name in slot.paraphrases:
            if have[slot.group, name] < groups[slot.group].quotas[name]:
                expected[slot.attempt_id] = name
                have[slot.group, name] += counts(slot.attempt_id, name)
                break

    timing, recruitment, flying, begun = random.Random(seed), Recruitment(FULL, FULL.groups), [], {}
    for step in range(10**6):
        while len(flying) < workers and (taken := recruitment.take()):
            flying.append(taken)
        if not flying:
            break
        if step == crash_at:
            begun |= {
                one.attempt_id: EarlierAttempt(one.paraphrase) for one in flying if timing.random() < 0.5
            }
            recruitment, flying = Recruitment(FULL, FULL.groups, dict(begun)), []
            continue
        done = flying.pop(timing.randrange(len(flying)))
        begun[done.attempt_id] = EarlierAttempt(done.paraphrase, counts(done.attempt_id, done.paraphrase))
        recruitment.settle(done, begun[done.attempt_id].recruited)
    assert {name: one.paraphrase for name, one in begun.items()} == expected


def test_a_schedule_may_be_saved_anew_but_not_edited(cli):
    data = json.loads((SCHEDULES / "short.json").read_text())
    Path("s.json").write_text(
        json.dumps(data, indent=4, sort_keys=True), encoding="utf-8-sig", newline="\r\n"
    )
    assert load_schedule("s.json") == load_schedule("short")
    data["attempts"][0]["seed"] += 1
    Path("s.json").write_text(json.dumps(data))
    done = cli("sweep", "run", "--schedule", "s.json", "--agent", "simulated")
    assert (done.code, "changed after it was frozen" in done.err) == (2, True)


def test_a_script_that_plans_again_resumes_a_sweep_begun_under_an_older_default(cli):
    sweep = ("sweep", "run", "--schedule", "schedule.json", "--agent", "simulated", "--max-attempts", 2)
    cli("sweep", "plan", "--oracle", "v2")
    assert cli(*sweep).code == 0
    cli("sweep", "plan")
    assert "goes on recruiting by v2" in cli(*sweep).err
    counted = cli("sql", "SELECT count(*), count(DISTINCT sweep_id) FROM designs", "--format", "csv")
    assert counted.out.splitlines()[1] == "4,1"
