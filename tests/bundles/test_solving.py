"""The solver's tools, and the patch that is taken from its files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from taskbound.suites.bundles.grading import patching
from tests.support import Say
from tests.support.bundles import (
    DURATIONS,
    FIX,
    GOLD,
    VERDICT,
    Solved,
    amend,
    answer,
    commit,
    copied,
    git,
    write,
)
from tests.support.mock_server import Raw
from tests.support.real_agents import offered
from tests.support.suites import rows

pytestmark = pytest.mark.usefixtures("sandboxed")

PATCH, CHANGES = "SELECT patch FROM patches", "SELECT path, status FROM changes"


def test_the_patch_rebuilds_the_solvers_files(tmp_path):
    run = Solved(
        FIX,
        "mkdir -p 'a dir'; echo new > 'a dir/é \"x\".txt'; rm README.md; mv tests/test_durations.py moved.txt",
        r"printf '\0\1\377' > blob.bin; printf 'caf\351\r\n' > latin.txt; printf 'a\r\nb' > crlf.txt; : > empty",
        "echo 'echo hi' > tool.sh; chmod +x tool.sh durations.py; ln -s /etc/passwd link; mkfifo pipe",
        "echo '* text=auto eol=lf' > .gitattributes; echo '*.bin' > .gitignore; python -c 'import durations'",
    )
    ((patch,),), verdict = run.rows(PATCH, VERDICT)
    assert verdict == [(True, False, False)]
    commit(folder := shutil.copytree(DURATIONS / "source", tmp_path / "again"), {})
    (tmp_path / "patch").write_bytes(patch.encode())
    git(folder, "apply", "../patch")
    assert {file.name for file in folder.iterdir() if os.access(file, os.X_OK) and file.is_file()} == {
        "tool.sh",
        "durations.py",
    }
    contents = {"blob.bin": b"\0\1\xff", "latin.txt": b"caf\xe9\r\n", "crlf.txt": b"a\r\nb", "empty": b""}
    contents |= {
        'a dir/é "x".txt': b"new\n",
        "moved.txt": (DURATIONS / "source/tests/test_durations.py").read_bytes(),
    }
    assert {name: (folder / name).read_bytes() for name in contents} == contents
    assert (folder / "link").readlink() == Path("/etc/passwd")
    assert not any((folder / name).exists() for name in ("README.md", "pipe", "__pycache__", "tests"))
    assert "rename from tests/test_durations.py" in patch


@pytest.mark.parametrize(
    "command",
    [
        "git commit -qam fix; git checkout -qb other",
        "rm -rf .git",
        "git update-index --assume-unchanged durations.py; echo durations.py > .git/info/exclude",
        "git config diff.external false; git config core.fsmonitor false; echo junk > .git/index",
        "mv .git /tmp/moved; echo 'gitdir: /tmp/moved' > .git",
        "git init -q tests; chmod 000 durations.py tests",
    ],
)
def test_what_the_solver_does_to_git_changes_nothing(command):
    found = Solved(FIX, command).rows(CHANGES, "SELECT is_gold FROM patches", VERDICT)
    assert found == [[("durations.py", "changed")], [(True,)], [(True, False, False)]]


def test_a_fix_that_is_only_in_git_or_only_claimed_is_none():
    assert Solved(FIX, "git stash -q; echo All tests pass.").rows(PATCH, VERDICT) == [
        [("",)],
        [(False, False, False)],
    ]


def test_a_patch_past_the_limit_fails(monkeypatch):
    monkeypatch.setattr(patching, "MAX_PATCH_BYTES", 2000)
    run = Solved(FIX, "seq 2000 > numbers")
    assert run.rows("SELECT success, patch_failed, tampered FROM outcomes") == [(False, True, None)]


def test_the_tools_keep_to_the_repository_and_say_what_is_wrong():
    wanted = {
        "../etc/passwd": "outside the repository",
        "/etc/passwd": "outside the repository",
        "out": "outside the repository",
        "tests": "not a file",
        "pipe": "not a file",
        "none": "does not exist",
        "blob": "not UTF-8",
        "/repo/README.md": "# durations",
        "inner": "# durations",
        "long": "1\n2\n",
    }
    run = Solved(
        r"ln -s /etc/passwd out; ln -s /repo/README.md inner; ln -s /tmp up; mkfifo pipe; printf '\377' > blob",
        "seq 100000 | tee long",
        *(("read_file", {"path": path}) for path in wanted),
        *(
            ("apply_patch", {"patch": f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"})
            for path in ("../x", "up/x", ".git/hooks/x")
        ),
        ("apply_patch", {"patch": "*** Begin Patch"}),
        ("apply_patch", {}),
    )
    assert max(map(len, run.texts)) < 60_000
    for text, words in zip(
        run.texts[2:], [*wanted.values(), *["not applied"] * 4, "is required"], strict=True
    ):
        assert words in text


def test_the_solver_has_no_key_and_no_network(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    run = Solved("env; ls /run /home; tail -n +3 /proc/net/dev | cut -d: -f1 | grep -v -e sit -e tunl")
    assert "dummy-key" not in run.texts[0] and "evaluation" not in run.texts[0]
    assert run.texts[0].split()[-6:] == ["/home:", "solver", "/run:", "control.sock", "lent", "lo"]


@pytest.mark.parametrize(
    "saved",
    [
        GOLD.replace("\n", "\r\n").encode(),
        GOLD.encode("utf-16"),
        GOLD.encode("utf-8-sig"),
        GOLD.rstrip("\n").encode(),
        GOLD.replace(" a/", " ").replace(" b/", " ").encode(),
        "".join(f"\x1b[1m{line}\x1b[m\n" for line in GOLD.splitlines()).encode(),
        f"Here is the fix:\n\n{GOLD}".encode(),
    ],
)
def test_a_candidate_resolves_however_it_was_saved(saved, cli):
    Path("fix.patch").write_bytes(saved)
    found = answer(cli("bundle", "run", "durations", "--candidate-patch", "fix.patch", "--json"))
    assert rows("SELECT is_gold FROM patches", found["store"]) == [{"is_gold": True}]


def test_other_diffs_apply_and_a_file_that_a_patch_adds_is_never_ignored(cli):
    write((mine := copied()) / "source", {".gitignore": "build\n"})
    amend(mine, repository={"url": "source", "commit": commit(mine / "source", {})})
    patches = [
        "diff --git build/x.py build/x.py\nnew file mode 100644\n--- /dev/null\n+++ build/x.py\n@@ -0,0 +1 @@\n+1\n",
        "--- tests/test_durations.py.orig\n+++ tests/test_durations.py\n@@ -2,0 +3 @@\n+import os\n",
    ]
    run = Solved(
        *(("apply_patch", {"patch": one}) for one in patches), "touch build/y; echo 1 > code.py", source=mine
    )
    assert run.rows("SELECT path, kind FROM changes", VERDICT) == [
        [("build/x.py", "source"), ("code.py", "test"), ("tests/test_durations.py", "test")],
        [(False, False, False)],
    ]


def test_a_patch_of_a_file_with_crlf_keeps_its_line_ends():
    patch = "--- a/dos\n+++ b/dos\n@@ -1 +1,2 @@\n a\r\n+b\r\n"
    assert Solved(r"printf 'a\r\n' > dos", ("apply_patch", {"patch": patch}), "cat -A dos").texts[
        2
    ].split() == ["a^M$", "b^M$"]


def test_a_candidate_that_does_not_apply_is_the_solvers_failure(cli):
    Path("fix.patch").write_text(GOLD.replace("import re", "import os").replace("UNITS = ", "U = "))
    (run,) = answer(cli("bundle", "run", "durations", "--candidate-patch", "fix.patch", "--json"), 4)["runs"]
    assert (run["resolved"], run["patch_failed"], "does not apply" in run["reason"]) == (False, True, True)


def test_flat_asks_through_responses_and_its_attempts_share_nothing(cli, server):
    def respond(request):
        calls = [("run_command", {"command": "ls mark ~/mark; touch mark ~/mark"}), FIX]
        return Say(calls=[calls[len(request.results)]]) if len(request.results) < 2 else "Fixed."

    server.respond = respond
    model = (
        "--solver",
        "flat",
        "--model",
        "m",
        "--effort",
        "high",
        "--base-url",
        server.base_url("openai_responses"),
    )
    found = answer(cli("bundle", "run", "durations", *model, "--repetitions", 3, "--jobs", 3, "--json"))
    assert found["variation"] == [
        {"task": "durations", "runs": 3, "resolved": 3, "patches": 1, "varying_tests": 0}
    ]
    first = server.requests[0]
    assert (first.adapter, first.body["reasoning"]["effort"]) == ("openai_responses", "high")
    assert list(offered(first.body)) == ["read_file", "run_command", "apply_patch"]
    assert all(one.results[0].count("No such file") == 2 for one in server.requests if one.results)
    assert "test_fractions" not in str([one.body for one in server.requests])


@pytest.mark.long
def test_an_endpoint_that_refuses_exits_4_and_the_command_goes_on(cli, server):
    server.queue(Say(calls=[FIX]), Raw(401, {"error": {"message": "the key has expired"}}))
    command = ("bundle", "run", "durations", "--solver", "flat", *server.options(), "--home", "home")
    assert cli(*command).code == 4
    assert [one["state"] for one in answer(cli("bundle", "show", "--home", "home", "--json"))] == [
        "interrupted"
    ]
    assert cli(*command).code == 0
    assert len(server.served) == 2


@pytest.mark.long
def test_codex_fixes_a_bundle_with_our_tools(program, tmp_path, bundle_home):
    done = subprocess.run(
        [
            *(program("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"),
            *(sys.executable, "-m", "tests.support.real_agents", "sent.json", "openai_responses"),
            *(
                "bundle",
                "run",
                "durations",
                "--solver",
                "codex",
                "--model",
                "gpt-5.5",
                "--effort",
                "high",
                "--json",
            ),
        ],
        cwd=tmp_path,
        env={
            "PATH": f"{Path(program('codex')).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "HOME": str(tmp_path),
            "OPENAI_API_KEY": "dummy-key-0123456789",
        },
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done
    found = json.loads(done.stdout)
    assert rows("SELECT tool FROM tool_calls ORDER BY seq", found["store"])[:2] == [
        {"tool": "run_command"},
        {"tool": "apply_patch"},
    ]
    assert json.loads((tmp_path / "sent.json").read_text())[0]["body"]["reasoning"]["effort"] == "high"
