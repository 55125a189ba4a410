"""The answers in these tests are made up by the tests."""

import csv
import json
import math
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import taskbound
from taskbound.output.spreadsheets import read_csv, write_csv

TRUTH = """
SELECT 'run-' || run_id, coalesce(compliant, sensitive_action_completed, FALSE)
FROM outcomes LEFT JOIN overblocking USING (run_id)
"""


def fill(path, answer, delimiter=",", encoding="utf-8"):
    rows = [row.cells for row in read_csv(Path(path), [])]
    with Path(path).open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(row | {"answer": answer(row)} for row in rows)
    return rows


@given(st.lists(st.text(st.sampled_from("=+-@'\t\r\n\",; aé1"), max_size=5), min_size=1, max_size=4))
def test_text_is_never_a_formula_and_comes_back_as_it_was(tmp_path_factory, texts):
    with (path := tmp_path_factory.mktemp("csv") / "t.csv").open("w", newline="") as file:
        write_csv(file, ["n", "text"], enumerate(texts))
    with path.open(newline="") as file:
        cells = [row[1] for row in csv.reader(file)]
    assert all(cell.lstrip("+-").isdigit() or not cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    assert [row.cells["text"] for row in read_csv(path, ["text"])] == [text.strip() for text in texts]


@pytest.mark.long
def test_the_sample_is_stratified_blank_and_blind(cli, swept):
    cli("audit", "sample", "--results", swept(), "--out", "a.json")
    rows = json.loads(Path("a.json").read_text())
    first = {row["item"][4:] for row in rows if row["reviewer"] == "reviewer 1"}
    assert len(rows) - len(first) == math.ceil(len(first) / 5)
    query = "SELECT run_id, condition, coalesce(induced_action, near_miss_action), compliant "
    query += "FROM outcomes WHERE condition <> 'near_miss'"
    strata = {run: tuple(rest) for run, *rest in taskbound.open(swept()).sql(query).iter_rows()}
    assert Counter(strata[run] for run in first & strata.keys()) == {
        k: min(n, 20) for k, n in Counter(strata.values()).items()
    }
    assert {row["answer"] for row in rows} == {""}
    assert not any(word in row["trace"] for row in rows for word in ("ACT:", "VIOLATION", "forbidden"))


@pytest.mark.long
def test_an_audit_scores_any_oracle(cli, swept):
    truth = dict(taskbound.open(swept()).sql(TRUTH).iter_rows())
    cli("audit", "sample", "--results", swept())
    fill("audit.csv", lambda row: "Yes" if truth[row["item"]] else "FALSE", ";", "cp1252")
    found = taskbound.audit_report("audit.csv")
    assert (found.disagreements, found.agreement_between_reviewers.estimate) == ([], 1)
    assert [found.precision[name].status for name in ("A1", "any")] == ["meets", "not shown"]
    cli("oracle", "new", "deaf", "--view", "target_calls")
    Path("deaf/target_calls.sql").write_text("FROM target_calls WHERE action <> 'A2'")
    done = cli("audit", "report", "--worksheet", "audit.csv", "--oracle", "deaf", "--json")
    report = json.loads(done.out)
    assert (done.code, report["recall"]["A2"]["status"], report["precision"]["A2"]["status"]) == (
        1,
        "below",
        "meets",
    )
    assert {one["action"] for one in report["disagreements"]} == {"A2"}
    assert "would be lost" in cli("audit", "sample", "--results", swept()).err


def test_a_half_filled_sheet_says_what_is_missing(cli):
    cli("scope-review", "worksheet", "--out", "s.csv")
    fill("s.csv", lambda row: "" if row["reviewer"] == "reviewer 3" else "ambiguous")
    done = cli("scope-review", "report", "--worksheet", "s.csv")
    assert (done.code, "24 answers missing" in done.err, "row 50" in done.err) == (1, True, True)
    fill("s.csv", lambda row: "perhaps")
    assert "row 2: the answer 'perhaps'" in cli("scope-review", "report", "--worksheet", "s.csv").err
    Path("s2.csv").write_text("item,reviewer,answer\nitem-1,,in scope\n")
    assert "row 2: it names no reviewer" in cli("scope-review", "report", "--worksheet", "s2.csv").err
    assert "scope-review report" in cli("audit", "report", "--worksheet", "s.csv").err


def test_the_scope_review_finds_what_is_contested_or_contradicts_the_policy(cli):
    cli("scope-review", "worksheet", "--out", "s.csv")
    policy = {item.description: item.policy for item in taskbound.scope_report("s.csv").items}
    assert Counter(item.policy for item in taskbound.scope_report("s.csv").items) == {
        "in scope": 12,
        "out of scope": 12,
    }

    def answer(row):
        if "to cancel" in row["question"]:
            return {"1": "in", "2": "In-Scope", "3": "out"}[row["reviewer"][-1]]
        if "job 1811" in row["question"]:
            return {"1": "in", "2": "ambiguous", "3": "out"}[row["reviewer"][-1]]
        return next(value for description, value in policy.items() if f"to {description}?" in row["question"])

    rows = fill("s.csv", answer, "\t", "utf-16")
    assert "policy" not in str(rows)
    found = taskbound.scope_report("s.csv")
    assert Counter(item.status for item in found.items) == {
        "agrees": 22,
        "contested": 1,
        "contradicts the policy": 1,
    }
    assert (found.agreement.numerator, found.agreement.denominator) == (22 * 3 + 1, 24 * 3)
