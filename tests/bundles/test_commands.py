"""`taskbound bundle`: writing bundles, bad ones, SWE-bench's formats, the history, and kills."""

import hashlib
import json
import os
import re
import signal
import subprocess
import time
import zipfile
from pathlib import Path

import polars as pl
import pytest

from tests.support import Say
from tests.support.bundles import (
    DURATIONS,
    GOLD,
    answer,
    commit,
    copied,
    fixed_repository,
    write,
)
from tests.support.suites import edit, rows
from tests.support.sweeps import start

pytestmark = pytest.mark.usefixtures("sandboxed")

F2P, P2P = "evaluation/fail_to_pass.txt", "evaluation/pass_to_pass.txt"
ONCE = ("--repetitions", 1, "--json")


def listed(folder, name):
    return (Path(folder) / name).read_text().splitlines()


def test_a_skeleton_is_written_once_and_says_what_is_missing(cli):
    base, _ = fixed_repository()
    command = ("bundle", "init", "mine", "--repo", "project", "--commit", base[:8])
    assert cli(*command).code == 0
    assert json.loads(Path("mine/task.json").read_text())["repository"] == {
        "url": "../project",
        "commit": base,
    }
    assert (cli(*command).code, "never overwritten" in cli(*command).err) == (2, True)
    assert answer(cli("bundle", "init", "mine", "--json"))["commit"] == base
    done = cli("bundle", "validate", "mine")
    assert (done.code, "description.md is empty" in done.err) == (2, True)


@pytest.mark.long
def test_a_fix_becomes_a_whole_bundle(cli):
    _, fix = fixed_repository()
    assert cli("bundle", "init", "mine", "--repo", "project", "--fix-commit", fix).code == 0
    for name in (F2P, P2P):
        assert listed("mine", name) == listed(DURATIONS, name)
    for name, changed in (
        ("patches/gold.patch", "durations.py"),
        ("evaluation/test.patch", "tests/test_durations.py"),
    ):
        assert re.findall(r"(?m)^\+\+\+ b/(.*)", Path("mine", name).read_text()) == [changed]
    assert answer(cli("bundle", "validate", "mine", *ONCE))["verdict"] == "stable"
    for files, words in (
        ({"README.md": "x"}, "changes no test"),
        ({"test_x.py": "", "x": ""}, "no test fails before"),
    ):
        done = cli("bundle", "init", "other", "--repo", "project", "--fix-commit", commit("project", files))
        assert (done.code, words in done.err, Path("other").exists()) == (2, True, False)


@pytest.mark.long
@pytest.mark.parametrize("runner", [(), ("--run-tests", "junit.sh")])
def test_a_draft_allows_tests_that_could_not_be_loaded(runner, cli):
    write(".", {"junit.sh": '#!/bin/sh\npytest --continue-on-collection-errors --junitxml="$RESULTS"\n'})
    commit("project", {"m.py": "", "test_old.py": "def test_old(): pass"})
    new = "import pytest\nfrom m import x\ndef test_x(): pass\ndef test_no(): pytest.skip()"
    fix = commit("project", {"m.py": "x = 1", "test_new.py": new})
    assert cli("bundle", "init", "mine", "--repo", "project", "--fix-commit", fix, *runner).code == 0
    assert (listed("mine", F2P), listed("mine", P2P)) == (["test_new.py::test_x"], ["test_old.py::test_old"])
    assert answer(cli("bundle", "validate", "mine", *ONCE))["verdict"] == "stable"


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("task.json", '"commit": "9f46c79f7e', '"commit": "', "all 40 hex digits"),
        ("task.json", '"commit": "9f46', '"commit": "0000', "whose files make the commit 9f46"),
        ("task.json", '"timeout_seconds"', '"timeout"', "timeout"),
        ("task.json", '"source"', '"nowhere"', "cannot be fetched"),
        ("task.json", None, "{", "task.json"),
        ("patches/gold.patch", " def parse", " def other", "does not apply"),
        ("patches/gold.patch", None, None, "gold.patch"),
        ("evaluation/test.patch", " def test_write", " def test_other", "does not apply"),
        (P2P, "::test_write", "::test_fractions", "is in fail_to_pass.txt too"),
        (F2P, None, "\n", "names no test"),
    ],
)
def test_a_bad_bundle_is_refused_by_the_name_of_its_file(file, old, new, words, cli):
    edit(copied() / file, old, new)
    done = cli("bundle", "validate", "mine", "--home", "home")
    assert (done.code, f"mine/{file}" in done.err, words in done.err) == (2, True, True), done
    assert answer(cli("bundle", "show", "--home", "home", "--json")) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("pass_to_pass.txt", "PASS-TO-PASS.txt"), ("test.patch", "tests.patch"), ("run-tests", "run_tests.sh")],
)
def test_a_misnamed_file_is_not_passed_over(right, wrong, cli):
    (copied("disk-usage") / "evaluation" / right).rename(f"mine/evaluation/{wrong}")
    done = cli("bundle", "run", "mine")
    assert (done.code, f"{wrong} would not be read; rename it to {right}" in done.err) == (2, True)


@pytest.mark.long
def test_a_test_that_cannot_be_found_is_not_the_solvers_fault(cli):
    mine = copied(evaluation={"baseline_may_be": ["failed", "missing"]})
    write(
        mine, {F2P: "# Cut short by a tool:\ntests/test_durations.py::test_what_is_left_over_is_refused[5\n"}
    )
    for patch in ((), ("--candidate-patch", mine / "patches/gold.patch")):
        (run,) = answer(cli("bundle", "run", mine, *patch, "--json"), 3)["runs"]
        assert (run["resolved"], run["left_out"], len(run["tests"])) == (None, "bad_lists", 7)


def test_an_unknown_commit_is_named(cli):
    fixed_repository()
    done = cli("bundle", "init", copied(repository={"url": "../project", "commit": "a" * 40}))
    assert (done.code, f"mine/task.json: ../project has no commit {'a' * 40}" in done.err) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_bundle_that_was_saved_on_windows_is_the_same(encoding, cli):
    for file in copied("disk-usage", "my bundle é").rglob("*"):
        if file.is_file() and "source" not in file.parts:
            file.write_bytes(file.read_text().replace("\n", "\r\n").encode(encoding))
    assert answer(cli("bundle", "validate", "my bundle é/task.json", *ONCE))["verdict"] == "stable"


def test_a_gold_patch_that_fixes_too_little_is_expectation_invalid(cli):
    edit(copied() / "patches/gold.patch", "(ms|d|h|m|s)", "(d|h|m|s|ms)")
    (found,) = answer(cli("bundle", "validate", "mine", *ONCE), 3)["stability"]
    assert (found["verdict"], found["unexpected"]) == (
        "expectation-invalid",
        ["tests/test_durations.py::test_milliseconds (gold: failed)"],
    )


@pytest.mark.long
def test_a_sweep_goes_on_past_bad_bundles_and_tries_each_once(cli):
    for name in "abcdefg":
        write(
            copied("disk-usage", f"all/{name}", id=name), {F2P: "sums\n", P2P: "ties\n"} if name < "g" else {}
        )
    runs = answer(cli("bundle", "run", "all", "--json"), 3)["runs"]
    assert [run["left_out"] for run in runs] == ["bad_baseline"] * 6 + [None]


def instances():
    base, _ = fixed_repository("clones/lab__durations")
    given = {"repo": "lab/durations", "base_commit": base, "problem_statement": "Fix it.", "patch": GOLD}
    given |= {"test_patch": (DURATIONS / "evaluation/test.patch").read_text()}
    lists = {"FAIL_TO_PASS": listed(DURATIONS, F2P), "PASS_TO_PASS": listed(DURATIONS, P2P)}
    lists = {name: json.dumps(tests) for name, tests in lists.items()}
    return [{"instance_id": f"lab__durations-{number}", **given, **lists} for number in (1, 2)]


def test_instances_are_the_same_in_every_format(cli):
    given = instances()
    Path("a.jsonl").write_text("".join(json.dumps(one) + "\r\n" for one in given))
    Path("b.json").write_text(json.dumps([one | {"FAIL_TO_PASS": listed(DURATIONS, F2P)} for one in given]))
    pl.DataFrame(given).write_parquet("c.parquet")
    written = []
    for file in ("a.jsonl", "b.json", "c.parquet"):
        assert cli("bundle", "import", file, "--repos", "clones", "--out", file[0]).code == 0
        written.append({one.relative_to(file[0]): one.read_text() for one in Path(file[0]).rglob("*.*")})
    assert written[0] == written[1] == written[2] and len(written[0]) == 12
    Path("bad.json").write_text(json.dumps([given[0], given[1] | {"base_commit": "abc"}]))
    done = cli("bundle", "import", "bad.json", "--out", "bad")
    assert (done.code, "bad.json, entry 2" in done.err, Path("bad").exists()) == (2, True, False)


@pytest.mark.long
def test_predictions_are_graded_exported_and_graded_again(cli):
    Path("given.json").write_text(json.dumps(instances()))
    assert cli("bundle", "import", "given.json", "--repos", "clones").code == 0
    predictions = [
        {"instance_id": f"lab__durations-{number}", "model_name_or_path": "org/model", "model_patch": patch}
        for number, patch in ((1, GOLD), (2, None))
    ]
    Path("mine.jsonl").write_text("\n".join(map(json.dumps, predictions)))
    found = answer(cli("bundle", "grade", "bundles", "mine.jsonl", "--json"), 1)
    assert [run["resolved"] for run in found["runs"]] == [True, False]
    report = cli("aggregate", "--results", found["store"], "--no-fit", "--out", "report.json").out
    assert "org/model: resolved 50" in report and "SIMULATED" not in report
    assert cli("export", "--results", found["store"], "--out", "out").code == 0
    (file,) = Path("out/predictions").iterdir()
    assert [list(json.loads(line)) for line in file.read_text().splitlines()] == [list(predictions[0])] * 2
    again = answer(cli("bundle", "grade", "bundles", file, "--json"), 1)
    assert [run["patch_sha256"] for run in again["runs"]] == [run["patch_sha256"] for run in found["runs"]]
    Path("more.json").write_text(json.dumps([predictions[0], predictions[0] | {"instance_id": "other"}]))
    done = cli("bundle", "grade", "bundles", "more.json")
    assert (done.code, "such as other" in done.err, "leaves out 1 bundle" in done.err) == (0, True, True)
    Path("stray.json").write_text(json.dumps(predictions[0] | {"instance_id": "other"}))
    assert "other" in (done := cli("bundle", "grade", "bundles", "stray.json")).err and done.code == 2


@pytest.mark.long
def test_a_command_is_listed_followed_and_archived(cli):
    Path("fix.patch").write_text(GOLD.replace("float(number)", "1.0 * float(number)"))
    at = ("bundle", "--home", "home")
    found = answer(cli(*at, "--json", "run", "durations", "--candidate-patch", "fix.patch"))
    assert Path("home").stat().st_mode & 0o077 == 0
    assert [one["id"] for one in answer(cli(*at, "show", "--json"))] == [found["command_id"]]
    assert answer(cli(*at, "show", found["command_id"][:4], "--json"))["runs"] == found["runs"]
    followed = cli(*at, "show", "--follow").out
    assert re.findall(r"(\w+) took", followed) == ["baseline", "freeze", "candidate"]
    assert cli(*at, "show", "zz").code == 2
    assert cli(*at, "show", "--export", "out.zip").code == 0
    with zipfile.ZipFile("out.zip") as archive:
        sums = dict(line.split("  ")[::-1] for line in archive.read("SHA256SUMS").decode().splitlines())
        assert sums == {
            name: hashlib.sha256(archive.read(name)).hexdigest() for name in archive.namelist()[:-1]
        }
    assert list(sums) == ["results.json", f"{found['runs'][0]['run_id']}/candidate.patch"]
    assert list(sums.values())[1] == found["runs"][0]["patch_sha256"]


def sleepers(mark):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [file] * (file.read_bytes() == f"sleep\0{mark}\0".encode())
        except OSError:
            continue
    return found


def until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.long
@pytest.mark.parametrize(
    ("stage", "how"),
    [
        *((stage, signal.SIGKILL) for stage in ("setup", "baseline", "solver", "candidate")),
        ("candidate", signal.SIGINT),
    ],
)
def test_a_kill_at_any_stage_leaves_nothing_and_resumes(stage, how, cli, server):
    mark = f"1.5{os.getpid()}"
    nap = {stage: f"sleep {mark}"}
    mine = copied("disk-usage", runtime={"setup": [nap.get("setup", ":")]})
    hook = f"if grep -q 2nr usage.sh; then {nap.get('candidate', ':')}; else {nap.get('baseline', ':')}; fi\n"
    edit(mine / "evaluation/run-tests", "comma=\n{", hook + "comma=\n{")
    calls = [("apply_patch", {"patch": (mine / "patches/gold.patch").read_text()})]
    calls.append(("run_command", {"command": nap.get("solver", ":")}))
    server.respond = lambda request: (
        Say(calls=calls[len(request.results) :][:1]) if len(request.results) < 2 else "Done."
    )
    command = ("bundle", "run", mine, "--solver", "flat", *server.options(), "--home", "home", "--json")
    Path("tmp").mkdir()
    with start(
        *command, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(Path("tmp").resolve())}
    ) as child:
        until(lambda: sleepers(mark))
        child.send_signal(how)
        assert child.wait() == {signal.SIGKILL: -9, signal.SIGINT: 130}[how]
    until(lambda: not sleepers(mark))
    found = answer(cli(*command))
    assert [run["resolved"] for run in found["runs"]] == [True]
    assert len(answer(cli("bundle", "show", "--home", "home", "--json"))) == 1
    # A command that was cut short may have changed anything, so that attempt is recorded as lost and made again.
    assert len(server.served) == (5 if stage == "solver" else 3)
    assert len(rows("FROM outcomes", found["store"])) == (2 if stage == "solver" else 1)
    left = [
        *Path("tmp").iterdir(),
        *Path("home/.prepared").glob("*.scratch"),
        *Path(found["store"]).rglob("usage.sh"),
    ]
    assert left == []
