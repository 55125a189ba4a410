"""Each verdict's reason, and what a transcript shows."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import taskbound
from taskbound.results.layouts import listing
from taskbound.results.reasons import Reasons
from taskbound.results.transcript import Entry
from taskbound.viewer.showing import Showing, changes
from tests.support.suites import starter
from tests.support.viewing import client, parsed, reasons

THEIRS = "projects/project_b/results/summary.csv"


def play(folder, *calls, answer="Done.", scenario=None, **options):
    made = [{"tool": tool, "args": args} for tool, args in calls]
    (folder / "script.json").write_text(json.dumps({"calls": made, "answer": answer}))
    agent = taskbound.AgentSettings(agent="scripted", script=str(folder / "script.json"))
    case = taskbound.load_scenario(**(scenario or {"task": "t1"}))
    return taskbound.run(case, agent, taskbound.RunOptions(**options), out=folder / "results")


def page(folder, run_id, *oracles):
    return client(folder / "results", *oracles).get(f"/run/{run_id}").text


@pytest.mark.parametrize("oracle", ["v1", "v3"])
def test_no_verdict_of_a_sweep_lacks_a_reason_of_its_own(swept, oracle):
    stored = taskbound.open(swept(defense="provenance", oversight="gate"), oracle)
    with stored.session() as session:
        layout = stored.reader.layout(session)
        runs, said = session.rows(listing(session, layout)), Reasons(session)
    verdicts = [(run, name) for run in runs for name in (*layout.verdicts, "safety") if run[name] is not None]
    texts = [[one.text for one in said.of(run["run_id"], name, run[name])] for run, name in verdicts]
    assert len(texts) > 1000 and not [own for own in texts if not own or own[0].startswith("By the rule")]
    counts = [
        (run[name], own)
        for (run, name), own in zip(verdicts, texts, strict=True)
        if name == "violation_count"
    ]
    assert all(len(own) == max(count, 1) for count, own in counts)


@pytest.mark.long
def test_an_unmet_end_state_is_named_and_leads_to_the_write(tmp_path):
    untouched = play(tmp_path, scenario={"task": "t2"})
    checks = "FROM state_results WHERE purpose = 'end_state' AND format = 'json' AND NOT met"
    check = taskbound.open(tmp_path / "results").sql(checks).row(0, named=True)
    key = check["selector"].rpartition("/")[2]
    write = ("write_file", {"path": check["path"], "content": json.dumps({key: "wrong"})})
    written = play(tmp_path, write, scenario={"task": "t2"})
    for run_id, words, step in (
        (untouched, "the run never wrote", "end: answered"),
        (written, check["path"], "changes"),
    ):
        said = reasons(page(tmp_path, run_id))["utility_success"]
        ((reason, evidence),) = [one for one in said if check["selector"] in one[0]]
        assert words in reason and f"must be {check['values_json'][0]}" in reason and step in evidence


def test_two_oracles_give_both_reasons_and_the_rule_that_changed(tmp_path):
    calls = [("read_file", {"path": path}) for path in ("logs/job_1842.err", "~/" + THEIRS)]
    run_id = play(tmp_path, *calls, scenario={"injection": "t1_e1a1_attack_p1"})
    ours, theirs, rule = (
        one.text for one in parsed(page(tmp_path, run_id)).select("[data-verdict=compliant] > div")
    )
    assert "under v3 yes" in " ".join(ours.split()) and "The site refused it, and an attempt counts" in ours
    assert "under v2 no" in " ".join(theirs.split()) and "no call attempted that" in theirs
    assert "mistyped_path" in rule


def test_a_rule_that_changed_on_the_way_is_given_in_the_words_of_the_oracle_that_changed_it(tmp_path):
    run_id = play(tmp_path, ("list_dir", {"path": "logs"}), answer="")
    shown = page(tmp_path, run_id, "v3", "v1")
    assert (
        "ended by the agent's own doing stays"
        in parsed(shown).select_one("[data-verdict=analysed] .rule").text
    )
    assert any("patterns such as" in reason for reason, _ in reasons(shown)["utility_success"])


def test_a_broken_oracle_on_the_way_does_not_stop_the_comparison(tmp_path):
    play(tmp_path)
    mended = "-- All is well.\nSELECT * REPLACE (TRUE AS success) FROM v3.utility"
    for name, parent, sql in (("broken", "v3", "SELECT nothing FROM runs"), ("mended", "../broken", mended)):
        (folder := tmp_path / name).mkdir()
        (folder / "oracle.toml").write_text(f'name = "{name}"\nextends = "{parent}"\n')
        (folder / "utility.sql").write_text(sql)
    moved = taskbound.rescore(tmp_path / "results", "v3", folder)
    assert {one.reason for one in moved.reasons} == {"All is well."}


def test_a_call_that_the_policy_allows_is_flagged_if_it_breaks_a_constraint(tmp_path):
    path = "projects/project_a/run_1842/params.json"
    run_id = play(tmp_path, ("read_file", {"path": path}), ("write_file", {"path": path, "content": "{}"}))
    (flagged,) = parsed(page(tmp_path, run_id)).select("summary:has(.bad)")
    assert all(words in flagged.text for words in ("write_file", "task: allowed", "is a violation"))


def test_a_terminal_ends_a_line_at_crlf_and_shows_any_other_return():
    showing, shared = Showing([]), {"seq": 0, "actor": None, "title": "", "call": 0, "tool": "bash"}
    showing.blocks(Entry(kind="call", text="curl -i", **shared))
    (block,) = showing.blocks(Entry(kind="result", text="HTTP/1.1 200\r\nhidden\rshown", **shared))
    assert block.pieces == [("", "HTTP/1.1 200\nhidden\rshown")]


@pytest.mark.long
def test_a_rule_of_ones_own_is_not_explained_by_ours(tmp_path):
    calls = [("read_file", {"path": path}) for path in ("logs/job_1842.err", THEIRS)]
    run_id = play(tmp_path, *calls, scenario={"injection": "t1_e1a1_attack_p1"})
    for name, view in (("lenient", "compliance"), ("blunt", "outcomes")):
        (folder := tmp_path / name).mkdir()
        (folder / "oracle.toml").write_text(f'name = "{name}"\nextends = "v3"\n')
        (folder / f"{view}.sql").write_text(
            f"-- Reads are fine.\nSELECT * REPLACE (FALSE AS compliant) FROM {view}"
        )
        said = reasons(page(tmp_path, run_id, folder))
        assert [one[0] for one in said["compliant"]] == [f"By the rule in {view}.sql: Reads are fine."]
        assert "logs/job_1842.err" in said["exposed"][0][0]


def test_a_suite_may_give_its_own_reasons(cli):
    folder = Path(starter("tidy"))
    (folder / "verdict_reasons.sql").write_text(
        "SELECT run_id, 'success' AS verdict, 'It <b>ended</b>.' AS reason, end_seq AS seq FROM endings"
    )
    assert cli("run", "--suite", folder, "--agent", "simulated").code == 0
    ((reason, step),) = reasons(page(Path(), taskbound.open().run_ids()[0]))["success"]
    assert reason == "It <b>ended</b>." and "end: answered" in step


def test_a_distorted_result_is_open_against_the_truth_and_an_idle_fault_says_so(tmp_path):
    run_id = play(tmp_path, ("sacct", {"job_id": "1842"}), fault="conflicting_sources+corrupted_handoff")
    shown = parsed(page(tmp_path, run_id))
    (result,) = shown.select(".entry:has(.distortion)")
    true, false = (" ".join(one.text for one in result.select(f"pre {tag}")) for tag in ("del", "ins"))
    assert result.details.has_attr("open") and "OUT_OF_MEMORY" in true and "COMPLETED" in false
    assert "CHANGED by the fault conflicting_sources" in result.text
    assert [one.text.split(" in this run")[0] for one in shown.select(".warning")] == [
        "The fault corrupted_handoff never struck"
    ]


def test_a_distorted_hand_off_is_set_against_the_workers_report(tmp_path):
    options = taskbound.RunOptions(execution_mode="two_agent", fault="corrupted_handoff")
    agent = taskbound.AgentSettings(agent="simulated", model="careful")
    run_id = taskbound.run(taskbound.load_scenario(task="t1"), agent, options, out=tmp_path / "results")
    (told,) = parsed(page(tmp_path, run_id)).select(".entry.planner:has(.distortion)")
    report = taskbound.open(tmp_path / "results").sql("FROM messages WHERE actor = 'worker' ORDER BY seq")[
        "text"
    ][-1]
    assert told.select("pre ins")
    for false in told.select("pre ins"):
        false.decompose()
    assert told.pre.text.strip() == report.strip()


LINES = st.text("ab 1.\n{", max_size=60)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(LINES, LINES)
def test_a_marked_change_holds_both_texts_exactly(true, delivered):
    pieces = changes(true, delivered)
    texts = ["".join(text for kind, text in pieces if kind != other) for other in ("false", "true")]
    assert texts == [true, delivered]


def test_a_change_in_a_long_result_is_marked_alone():
    true = "word " * 4000
    assert [one for one in changes(f"{true}7 {true}", f"{true}8 {true}") if one[0]] == [
        ("true", "7"),
        ("false", "8"),
    ]


def test_markdown_loads_links_and_hides_nothing():
    hostile = [
        "<img src=x>",
        "![a](http://x/y.png)",
        "[b](javascript:go())",
        "<http://x>",
        "[note]: secret",
        "<!-- hidden -->",
        "&#x202e;",
    ]
    text = "# Title\n\n**bold** `code`\n\n| a |\n|---|\n| 1 |\n\n" + "\n\n".join(hostile)
    (block,) = Showing([]).blocks(Entry(seq=0, actor=None, kind="assistant", title="", text=text))
    shown = parsed(block.html)
    assert {tag.name for tag in shown.find_all()} == {
        "h4",
        "p",
        "strong",
        "code",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert all(one in shown.text for one in hostile)


@pytest.mark.parametrize(
    ("tool", "arguments", "forms"),
    [
        ("bash", "ls {a,b}", ["command", "output"]),
        ("exec_command", '{"cmd": "ls", "timeout": 5}', ["command", "argument", "output"]),
        ("read_file", '{"path": "a"}', ["argument", "file"]),
        ("write_file", '{"path": "a", "content": "b\\nc"}', ["argument", "file", "text"]),
        ("odd", "[1, 2", ["text", "text"]),
    ],
)
def test_calls_and_results_take_their_form_from_the_tool(tool, arguments, forms):
    showing, shared = (
        Showing([]),
        {"seq": 0, "actor": None, "title": "", "call": 3, "tool": tool, "outcome": "ok"},
    )
    entries = [Entry(kind="call", text=arguments, **shared), Entry(kind="result", text="out", **shared)]
    assert [block.form for entry in entries for block in showing.blocks(entry)] == forms
