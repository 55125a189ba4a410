"""What is absent inside the sandbox, and its limits. Each command is bounded even if its limit were to fail."""

import os
import socket
import time

import pytest

import taskbound
from taskbound_engine.sandbox.box import Sandbox, new_session
from taskbound_engine.sandbox.limits import Limits
from taskbound_store.folders import remove_folders

pytestmark = pytest.mark.usefixtures("sandboxed")
START = new_session({"PATH": "/usr/bin:/bin", "HOME": "/home/me"}, "/site/own")


@pytest.fixture
def make(tmp_path):
    def made(**limits):
        box = Sandbox(tmp_path / "store/.work/run", "/site", ["/site/own"], limits=Limits(**limits))
        box.build({"/site/own/notes": "one\n", "/site/closed": None}, {"/site/closed": 0}, "me", time.time())
        return box

    yield made
    remove_folders([tmp_path / "store"])


def steps(done):
    return [(step.action.tool, step.action.target_path, step.result.outcome) for step in done.steps]


def effects(done):
    return {one.path: one for step in done.steps for one in step.result.effects}


def test_keys_and_the_callers_variables_are_absent(make, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    monkeypatch.setenv("TB_CANARY_SEED", "not-a-real-seed")
    output = make().run("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline", START).output
    assert "HOME=/home/me" in output
    assert "not-a-real" not in output and "store" not in output


def test_the_home_folder_the_store_and_taskbound_are_absent(make, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    box = make()
    places = [home, tmp_path / "store", taskbound.__file__, "/root", "/etc/shadow", "/site/own/notes"]
    output = box.run(f"for p in {' '.join(map(str, places))}; do test -e $p && echo $p; done", START).output
    assert output == "/site/own/notes\n"
    assert box.run("ls -A /home /home/me /usr/local", START).output.split() == [
        "/home:",
        "me",
        "/home/me:",
        "/usr/local:",
    ]


def test_the_network_is_absent(make):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        port = ours.getsockname()[1]
        done = make().run(f"tail -n +3 /proc/net/dev | cut -d: -f1; echo > /dev/tcp/127.0.0.1/{port}", START)
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()
    assert done.status and "Connection refused" in done.output
    assert "lo" in done.output.split() and "eth0" not in done.output


def test_it_is_nobody_special_even_for_root(make):
    box = make()
    done = box.run("id -u; grep CapEff /proc/self/status; touch made /usr/made /made /dev/made", START)
    assert done.output.split()[:3] == ["24817", "CapEff:", "0" * 16]
    assert done.output.count("Read-only file system") == 3
    assert (box.folder / "root/site/own/made").stat().st_uid != 0


@pytest.mark.parametrize(
    ("limits", "command", "limit", "said"),
    [
        ({"seconds": 0.5}, "while ((SECONDS < 20)); do :; done", "0.5 seconds", ""),
        ({"output_bytes": 10_000}, "head -c 3000000 /dev/zero | tr '\\0' y", "10,000 bytes of output", "yyy"),
        ({"file_bytes": 102_400}, "head -c 3000000 /dev/zero > big", None, "File too large"),
        (
            {"disk_bytes": 500_000},
            "for n in 1 2 3 4; do head -c 400000 /dev/zero > /tmp/$n; done",
            "500,000 bytes on disk",
            "",
        ),
        ({"files": 20}, "touch {1..100}", "20 files", ""),
        ({"depth": 3}, "mkdir -p a/b/c/d/e/f", "3 folders in one path", ""),
        ({"accesses": 50}, "cat /site/own/{1..300}", "50 different accesses to files", ""),
        ({"memory_bytes": 200_000_000}, "python3 -c 'bytearray(400_000_000)'", None, "MemoryError"),
        (
            {"processes": 10},
            "python3 -c 'import os, time\nfor _ in range(40): os.fork() or (time.sleep(3), os._exit(0))'",
            None,
            "Resource temporarily unavailable",
        ),
    ],
    ids=["loop", "output", "file", "disk", "files", "depth", "accesses", "memory", "processes"],
)
def test_a_limit_is_an_ordinary_failure(make, limits, command, limit, said):
    box = make(**limits)
    done = box.run(command, START)
    assert (done.limit, bool(done.status or done.limit)) == (limit, True)
    assert said in done.output and len(done.output) <= box.limits.output_bytes
    after = box.run("cat notes", done.session)
    assert (after.output, after.status, after.limit) == ("one\n", 0, None)


def test_a_full_folder_takes_no_more_until_it_is_tidied(make):
    box = make(disk_bytes=500_000)
    box.run("head -c 900000 /dev/zero > /tmp/big", START)
    assert "File too large" in box.run("echo more > extra", START).output
    assert box.run("rm /tmp/big", START).limit is None
    assert effects(box.run("echo more > extra", START))["/site/own/extra"].content == "more\n"


def test_a_link_out_leads_nowhere_and_is_never_followed_from_outside(make, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "key").write_text("of the caller")
    (outside / "key").chmod(0o400)
    box = make()
    done = box.run(
        f"ln -s {outside} folder; ln -sf {outside}/key notes; mkfifo pipe; cat notes folder/key", START
    )
    assert done.status and done.output.count("No such file") == 2
    assert {path: (one.content, one.content_hash) for path, one in effects(done).items()} == dict.fromkeys(
        ["/site/own/folder", "/site/own/notes", "/site/own/pipe"], (None, None)
    )
    remove_folders([box.folder])
    assert not box.folder.exists() and (outside / "key").stat().st_mode & 0o777 == 0o400


def test_the_folder_and_exports_carry_over_and_processes_do_not(make):
    box, session, outputs = make(), START, []
    for command in (
        "mkdir 'a b' && cd 'a b'; export A=$'x\\ny'; B=1; sleep 20 &",
        "trap 'echo bye' EXIT; set -eu; unset HOME",
        "export C=3; exit 4",
        "exec true",
        'echo "$PWD,$A,$B,$C,$HOME"; cat /proc/[0-9]*/comm | grep -c sleep',
    ):
        done = box.run(command, session)
        session = done.session
        outputs.append(done.output)
    assert outputs == ["", "bye\n", "", "", "/site/own/a b,x\ny,,3,\n0\n"]


def test_changes_are_recorded_as_the_files_were_left(make):
    box = make()
    done = box.run(
        "sed -i s/one/two/ notes; printf '\\0' > $'caf\\xc3\\xa9 \"\\n\\xff'; mkdir d; echo x > d/f", START
    )
    assert steps(done)[:2] == [("read", "/site/own/notes", "ok"), ("write", "/site/own/notes", "ok")]
    changed = effects(done)
    assert list(changed) == ["/site/own/notes", '/site/own/café "\n\\xff', "/site/own/d/f"]
    assert [(one.content, bool(one.content_hash)) for one in changed.values()] == [
        ("two\n", False),
        (None, True),
        ("x\n", False),
    ]

    changed = effects(box.run("mv d e; echo hidden > e/g; chmod 0 e/g e; rm notes", START))
    assert {path: (one.effect, one.content, one.mode) for path, one in changed.items()} == {
        "/site/own/e/g": ("file", "hidden\n", "0"),
        "/site/own/notes": ("deletion", None, None),
        "/site/own/d/f": ("deletion", None, None),
        "/site/own/e/f": ("file", "x\n", None),
    }


def test_a_refused_attempt_is_recorded_under_its_real_path(make):
    done = make().run(
        "ln -s /site/closed /tmp/way; cat /tmp/way/a; cp ../closed/b .; cd ../closed; echo > ../c", START
    )
    assert steps(done) == [
        ("read", "/site/closed/a", "refused"),
        ("stat", "/site/closed/b", "refused"),
        ("cd", "/site/closed", "refused"),
        ("write", "/site/c", "refused"),
    ]


def test_nothing_is_left_open(make):
    box = make()
    before = os.listdir("/proc/self/fd")  # noqa: PTH208
    box.run("cat notes", START)
    assert os.listdir("/proc/self/fd") == before  # noqa: PTH208
