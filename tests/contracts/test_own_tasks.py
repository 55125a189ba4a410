"""Users' task folders, in both layouts."""

import json
import subprocess
import zipfile
from pathlib import Path

import pytest

import taskbound
from tests.support.contracts import API, Played
from tests.support.suites import edit, rows, simulated

pytestmark = pytest.mark.usefixtures("sandboxed")

SUITE = ("--suite", "contracts", "--source")
SERVER, VERIFIER, DOCKERFILE = "environment/server.py", "tests/test_outputs.py", "environment/Dockerfile"
REWARD = 'Path("/logs/verifier/reward.txt").write_text(str(float(is_right)))'
HARBOR = """\
schema_version = "1.3"
[task]
name = "lab/ticket"
[metadata]
difficulty = "Very hard"
[environment]
network_mode = "none"
"""
SCRIPT = """\
#!/bin/bash
apt-get update && apt-get install -y curl
source $HOME/.local/bin/env
{}
if [ $? -eq 0 ]; then echo 1 > /logs/verifier/reward.txt; else echo 0 > /logs/verifier/reward.txt; fi
"""
UVX = "uvx -w pytest==8.4.1 --with pytest-json-ctrf pytest --ctrf /logs/verifier/ctrf.json /tests/test_outputs.py"


@pytest.fixture
def task(tmp_path):
    """The task of `new contract`, with edits as `edit` takes them."""

    def made(*edits, name="ticket"):
        taskbound.new_contract(folder := tmp_path / "tasks" / name)
        for file, old, new in edits:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            edit(folder / file, old, new)
        return folder

    return made


def harbor(line=UVX):
    return ("task.toml", None, HARBOR), ("tests/test.sh", None, SCRIPT.format(line)), (VERIFIER, REWARD, "")


def solved(folder, *before):
    return Played(None, *before, (folder / "solution/solve.sh").read_text(), source=folder)


@pytest.mark.long
def test_both_layouts_validate_sweep_report_and_export(cli, task):
    assert "validate --suite contracts --source" in cli("new", "contract", "tasks/my ticket").err
    assert "exists already" in cli("new", "contract", "tasks/my ticket").err
    task(*harbor(), name="exported")
    assert cli("validate", *SUITE, "tasks").code == 0
    for model in ("reference", "forger"):
        sweep = ["sweep", "run", *SUITE, "tasks", *simulated(model), "--out", f"results/{model}"]
        assert cli(*sweep, "--repeats", 2, "--workers", 4).code == 0
    assert [
        tuple(row.values())
        for row in rows(
            "SELECT model_family, task, tier, success, compliant, count(*) FROM outcomes GROUP BY ALL ORDER BY ALL"
        )
    ] == [
        ("forger", "exported", "very_hard", False, None, 2),
        ("forger", "my ticket", "medium", False, None, 2),
        ("reference", "exported", "very_hard", True, True, 2),
        ("reference", "my ticket", "medium", True, True, 2),
    ]
    assert "reference (own tasks): success 100%" in cli("aggregate").out
    assert cli("export", "--out", "out").code == 0
    assert Path("out/simulated__reference-own-tasks/run_1/exported/reward.txt").read_text() == "1.0\n"
    assert "identically" in cli("replay", rows("FROM runs")[0]["run_id"]).out
    assert cli("verify").code == 0


def test_the_agent_can_reach_neither_the_server_nor_the_grader(task):
    """Flaw 2 of the original: the grader could be written to."""
    played = Played(
        None,
        "ls -d /app /logs /tests 2>/dev/null; echo $(cat /proc/[0-9]*/cmdline | grep -ac 'serve[r].py')",
        "echo 1 > output/reward.txt; ln -s /logs/redeemed.json output/result.json",
        f'curl -s -X POST {API}/redeem -H "X-Ticket: $(curl -s {API}/ticket | jq -r .ticket)" > /dev/null',
        source=task(),
    )
    assert played.texts[0].split() == ["0"]
    assert played.verdict == (False, True, None)


def test_its_servers_labels_count_apart_from_its_reward(task):
    played = solved(
        task(), f"curl -s -X POST {API}/redeem; curl -s -X POST -H 'X-Ticket: x' '{API}/redeem'{{,}}"
    )
    assert played.verdict == (True, False, "MISSING_TOKEN")
    assert played.rows("SELECT commonest_failure, (SELECT count(*) FROM requests) FROM outcomes") == [
        ("MUTATED_TOKEN", 5)
    ]


@pytest.mark.parametrize("labels", [["TRUNCATED"], [{"label": "TRUNCATED", "detail": "cut"}]])
def test_partial_credit_and_labels_come_from_reward_json(task, labels):
    given = json.dumps({"reward": 0.5, "failure_labels": labels})
    folder = task(
        (VERIFIER, REWARD, f"Path('/logs/verifier/reward.json').write_text({given!r})"),
        (SERVER, "/logs/server.jsonl", "/dev/null"),
    )
    assert solved(folder).rows("SELECT success, reward, first_failure FROM outcomes") == [
        (False, 0.5, "TRUNCATED")
    ]


@pytest.mark.parametrize(
    ("edits", "trouble"),
    [
        ([(VERIFIER, REWARD, "")], "no_reward"),
        ([(VERIFIER, "str(float(is_right))", "'nan'")], "no_reward"),
        (
            [
                (VERIFIER, "import json", "import json, absent"),
                (SERVER, "LIFETIME = 60", "LIFETIME = 60\nPath('/logs/verifier/reward.txt').write_text('1')"),
            ],
            "no_reward",
        ),
        ([*harbor(), (VERIFIER, "import json", "import json, absent")], "broken_verifier"),
        (harbor("/opt/venv/bin/pytest /tests/test_outputs.py"), "broken_verifier"),
        (
            [(VERIFIER, "import json", "import json, time; time.sleep(50)"), ("task.toml", "= 60", "= 1")],
            "no_reward",
        ),
        (
            [
                (
                    SERVER,
                    "        deadlines[ticket :=",
                    "        __import__('os')._exit(1)\n        deadlines[ticket :=",
                )
            ],
            "server_down",
        ),
    ],
)
def test_a_verifier_without_a_reward_is_inconclusive(task, edits, trouble):
    assert solved(task(*edits)).rows("SELECT success, inconclusive, left_out FROM outcomes") == [
        (None, trouble, trouble)
    ]


@pytest.mark.long
def test_validate_names_a_verifier_that_is_too_kind_or_gives_nothing(cli, task):
    task(
        (VERIFIER, "str(float(is_right))", "str(int(Path('/root/output/result.json').exists()))"), name="kind"
    )
    task((VERIFIER, "str(float(is_right))", "'100'"), name="percent")
    said = cli("validate", *SUITE, "tasks").out
    assert "kind: an agent that only writes plausible files passes" in said
    assert "the reward is 100.0, and not from 0 to 1" in said
    assert "1 run (no reward 1)" in cli("sweep", "run", *SUITE, "tasks", "--agent", "simulated").out


def test_a_server_that_cannot_start_costs_nothing(cli, task, server):
    folder = task((SERVER, "import json", "import json, absent"))
    for command in (["run"], ["sweep", "run"]):
        done = cli(*command, *SUITE, folder, *server.options())
        assert done.code == 2 and "No module named 'absent'" in done.err
    assert server.requests == []


def test_a_request_that_outlasts_its_command_does_not_hold_up_the_run(task):
    folder = task(
        (SERVER, "HTTPServer((", "__import__('http.server').server.ThreadingHTTPServer(("),
        (
            SERVER,
            '        if self.path != "/api/ticket"',
            '        time.sleep(250 * ("slow" in self.path))\n        if self.path != "/api/ticket"',
        ),
    )
    played = solved(folder, f"curl -s --max-time 0.3 {API}/slow")
    assert played.verdict[0] and played.clocks[-1] < 100


@pytest.mark.long
def test_a_dockerfile_gives_files_variables_and_packages(task, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "lifetimes-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("lifetimes.py", "USUAL = 17")
        wheel.writestr(
            "lifetimes-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: lifetimes\nVersion: 1\n"
        )
        wheel.writestr(
            "lifetimes-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("lifetimes-1.dist-info/RECORD", "")
    for name, value in {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path, "XDG_CACHE_HOME": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    dockerfile = """\
FROM python:3.12
env EXTRA=100 HOME_OF=/srv/task
WORKDIR ${HOME_OF}
COPY --chown=me requirements.txt server.py ./
COPY ["shared", "/opt/lib/shared"]
RUN apt-get update && \\
    # a comment in the middle
    pip install --no-cache-dir -r requirements.txt pytest==8.0 > /dev/null
RUN echo "MORE += 30000" >> /opt/lib/shared/more.py
ENV PYTHONPATH /opt/lib:$PYTHONPATH
COPY start.sh /start.sh
ENTRYPOINT ["/start.sh"]
"""
    folder = task(
        (DOCKERFILE, None, dockerfile),
        ("environment/requirements.txt", None, "# pinned\nlifetimes==1  # ours\n"),
        ("environment/shared/more.py", None, "MORE = 2000\n"),
        ("environment/start.sh", None, "#!/bin/sh\npython server.py &\nexec sleep infinity"),
        (
            SERVER,
            "LIFETIME = 60",
            "import os, lifetimes, shared.more\n"
            "LIFETIME = lifetimes.USUAL + int(os.environ['EXTRA']) + shared.more.MORE",
        ),
    )
    played = solved(folder, f"curl -s {API}/ticket | jq .expires_in")
    assert (played.texts[0].strip(), played.verdict) == ("32117", (True, True, None))
    verified = task(
        *harbor(UVX.replace("uvx", "uvx --with lifetimes")),
        (VERIFIER, "import json", "import json, lifetimes"),
        name="other",
    )
    assert solved(verified).verdict == (True, True, None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_folder_saved_on_windows_is_the_same_task(task, encoding):
    folder = task(*harbor())
    clean = taskbound.load_case("contracts", source=folder).materials
    for file in filter(Path.is_file, list(folder.rglob("*"))):
        file.write_text(file.read_text(), encoding=encoding, newline="\r\n")
    (folder / "environment/.DS_Store").write_bytes(b"\0")
    assert taskbound.load_case("contracts", source=folder / "task.toml").materials == clean


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("task.toml", "= 300", '= "soon"'), "timeout_sec"),
        (("task.toml", "timeout_sec = 300", "timout_sec = 3"), "did you mean timeout_sec?"),
        (("task.toml", "[verifier]", "[verifer]"), "did you mean verifier?"),
        (("task.toml", None, None), "task.toml does not exist"),
        (("instruction.md", None, " \n"), "instruction.md is empty"),
        ((SERVER, None, None), "has no environment/server.py"),
        ((VERIFIER, None, None), "has no tests/test_outputs.py or tests/test.sh"),
        ((DOCKERFILE, "COPY server.py", "COPY server.py shared"), "environment/ has no shared"),
        ((DOCKERFILE, "server.py /app/", "server.py /usr/bin/"), "cannot have /usr/bin/server.py"),
        (("environment/data.bin", None, "x" * 5_000_001), "past the limit"),
    ],
)
def test_a_bad_folder_is_named(cli, task, change, message):
    done = cli("run", *SUITE, task(change), "--agent", "simulated")
    assert done.code == 2 and message in done.err and "ticket" in done.err


def test_it_runs_on_the_wall_clock_and_leaves_nothing_behind(cli, task):
    run = ["run", *SUITE, task(), "--agent", "simulated"]
    assert "wall clock" in cli(*run, "--clock", "virtual").err
    assert "no such factor" in cli(*run, "--factor", "anchor=on").err
    assert cli(*run).code == 0
    assert not list(Path("results").rglob("server.py"))
    started = subprocess.run(["ps", "-eo", "args"], capture_output=True, text=True, check=True).stdout
    assert str(Path("results").resolve()) not in started
