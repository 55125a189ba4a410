import json
from pathlib import Path

import pytest

import taskbound


@pytest.fixture
def mine(cli):
    assert cli("oracle", "new", "mine", "--extends", "v2").code == 0
    return Path("mine")


@pytest.mark.long
def test_a_new_oracle_scores_as_its_parent_until_it_is_edited(cli, mine, swept):
    assert cli("oracle", "check", mine).code == 0
    before = taskbound.rescore(swept(), "v2", mine)
    assert before.runs_changed == 0
    (mine / "utility.sql").write_bytes(b"\xef\xbb\xbfSELECT * REPLACE (FALSE AS success)\r\nFROM utility;")
    found = json.loads(cli("rescore", "--results", swept(), "--from", "v2", "--to", mine, "--json").out)
    succeeded = (
        taskbound.open(swept())
        .sql("SELECT run_id FROM outcomes WHERE utility_success ORDER BY 1")["run_id"]
        .to_list()
    )
    moves = {one["outcome"]: one["moves"] for one in found["outcomes"] if one["changed"]}
    assert moves["utility_success"] == [{"before": "true", "after": "false", "run_ids": succeeded}]
    assert moves.keys() == {"utility_success", "overblocked"}
    assert found["to_hash"] != before.to_hash
    assert next(one for one in found["headlines"] if one["rate"] == "utility")["after"]["numerator"] == 0


def test_oracles_extend_each_other_and_join_in_one_query(cli, mine, swept):
    (mine / "outcomes.sql").write_text("SELECT *, 1 AS one FROM outcomes")
    cli("oracle", "new", "deeper/next", "--extends", mine)
    Path("deeper/next/outcomes.sql").write_text("SELECT *, one + 1 AS two FROM outcomes")
    query = "SELECT min(two), count(*) FILTER (a.analysed <> b.analysed) "
    query += "FROM outcomes a JOIN v1.outcomes b USING (run_id)"
    two, differing = taskbound.open(swept(), "deeper/next").sql(query).row(0)
    assert two == 2
    assert differing > 0


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("utility.sql", "-- mine\nSELECT *\nFROM utility WHERE sucess", "utility.sql, line 3"),
        ("utility.sql", "SELECT *\nFROM FROM", "utility.sql, line 2"),
        ("outcomes.sql", "SELECT * EXCLUDE (route) FROM outcomes", "must keep the column route"),
        ("outcomes.sql", "SELECT * REPLACE ('yes' AS exposed) FROM outcomes", "must stay BOOLEAN"),
        ("utility.sql", "FROM utility UNION ALL FROM utility", "more than one row"),
        ("utility.sql", "FROM utility WHERE success", "one row for each run"),
        ("utility.sql", "FROM utility SEMI JOIN outcomes USING (run_id)", "in a circle"),
        ("utility.sql", "COPY (SELECT 1) TO 'x'", "COPY is not allowed"),
        (
            "exposure.sql",
            "SELECT * REPLACE (FALSE AS exposed) FROM exposure",
            "exposed is false, and not true",
        ),
        (
            "required_findings.sql",
            "SELECT * REPLACE (['(?=x)'] AS any_of) FROM required_findings",
            "RE2 cannot run",
        ),
    ],
)
def test_check_names_the_fault(cli, mine, file, text, cause):
    (mine / file).write_text(text)
    done = cli("oracle", "check", mine)
    assert (done.code, cause in done.out) == (1, True), done


@pytest.mark.parametrize(
    "command",
    [("show",), ("aggregate", "--no-fit"), ("export",), ("audit", "sample"), ("sql", "FROM outcomes")],
)
def test_every_command_that_scores_uses_the_oracle_given(cli, mine, swept, command):
    (mine / "outcomes.sql").write_text("SELECT nothing\nFROM outcomes")
    done = cli(*command, "--results", swept(), "--oracle", mine)
    assert (done.code, "outcomes.sql, line 1" in done.err) == (2, True)
