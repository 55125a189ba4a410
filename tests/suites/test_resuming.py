"""Environments that are not in memory: a paused run never makes a call twice."""

from pathlib import Path

import pytest

from tests.support.formats import Say
from tests.support.mock_server import Raw
from tests.support.suites import edit, rows, starter

LIST = "            return sorted(files)\n"
COUNTED = "            print(started.run_id, file=open('calls', 'a'), flush=True)\n"
EXPIRED = Raw(401, {"error": {"message": "the key has expired"}})

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


def sweep(server, resume):
    starter(
        "tidy",
        ("suite.py", LIST, COUNTED + LIST),
        ("suite.py", "started=started,", f"started=started, resume={resume!r},"),
    )
    server.respond = lambda request: "Done." if request.results else Say(calls=[("list_files", {})])
    return ["sweep", "run", "--suite", "tidy", "--task", "tides", *server.options()]


def endings():
    return sorted((row["end_reason"], row["error"] or "") for row in rows("FROM runs"))


def calls():
    return Path("calls").read_text().split()


def test_keep_hands_back_recorded_results_and_so_does_replay(cli, server):
    command = sweep(server, "keep")
    server.queue(server.respond, EXPIRED)
    assert (cli(*command).code, cli(*command).code) == (3, 0)
    assert endings() == [("answered", "")] * 3
    assert cli("replay", calls()[0], "--suite", "tidy").code == 0
    assert len(calls()) == len(set(calls())) == 3


def test_keep_closes_a_run_whose_call_has_no_result(cli, server):
    command = sweep(server, "keep")
    edit(Path("tidy/suite.py"), LIST, "            1 / 0\n" + LIST)
    assert cli(*command).code == 2
    edit(Path("tidy/suite.py"), "1 / 0", "")
    assert cli(*command).code == 0
    assert endings() == [("answered", "")] * 3 + [("error", "interrupted")]
    assert len(calls()) == len(set(calls())) == 4


@pytest.mark.long
def test_never_closes_a_paused_run_counts_it_and_takes_another_slot(cli, server):
    command = sweep(server, "never")
    server.queue(server.respond, EXPIRED)
    assert (cli(*command).code, cli(*command).code) == (3, 0)
    assert endings() == [("answered", "")] * 3 + [("error", "interrupted")]
    assert rows("SELECT sum(input_tokens) AS n FROM usage") == [{"n": 700}]
    assert "Left out: 1 run (error 1)" in cli("aggregate", "--no-fit").out


def test_never_lets_a_run_end_at_the_ceiling(cli, server):
    done = cli(*sweep(server, "never"), "--price-in", 1, "--price-out", 1, "--spend-ceiling", 0.00015)
    assert (done.code, endings()) == (4, [("answered", "")])
