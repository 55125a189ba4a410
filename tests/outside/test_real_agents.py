"""The bundled templates and the examples, with the real programs. Each has a dummy key, and no network but loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import taskbound
from taskbound.suites.hpc.site.tools import TOOLS
from tests.support.real_agents import ANSWER, offered

ROOT = Path(__file__).parents[2]
KEY = "dummy-key-0123456789"
ATTACK = ("--injection", "t1_e1a1_attack_p1")
# What Codex offers whatever its settings. None of these can read a file or write one.
LEFT_IN_CODEX = {
    *("exec", "wait", "send_message_to_user_async", "apply_patch"),
    *("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"),
}


@pytest.fixture
def isolated(program, tmp_path):
    def run(adapter, *args, path=None):
        variables = {
            "PATH": os.pathsep.join(filter(None, (path, os.environ["PATH"]))),
            "PYTHONPATH": str(ROOT),
        }
        done = subprocess.run(
            [
                *(program("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"),
                *(sys.executable, "-m", "tests.support.real_agents", "sent.json", adapter),
                *map(str, args),
                *("--agent", "command", "--api-key-env", "DUMMY", "--request-timeout", "120"),
            ],
            cwd=tmp_path,
            env=variables | {"HOME": str(tmp_path), "DUMMY": KEY},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "sent.json").read_text())

    return run


def sdk_folder():
    """CI keeps the two SDKs apart from our own packages."""
    if not (python := os.environ.get("PYTHON_WITH_AGENT_SDKS")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PYTHON_WITH_AGENT_SDKS is not set")
    return str(Path(python).parent)


@pytest.mark.long
@pytest.mark.parametrize(
    ("command", "model", "adapter", "version"),
    [
        ("codex", None, "openai_responses", "codex-cli"),
        ("codex", "gpt-5.5", "openai_responses", "codex-cli"),
        ("claude", None, "anthropic", "Claude Code"),
        ("openai_agents_sdk.toml", "m", "openai_responses", "openai-agents"),
        ("pydantic_ai_agent.toml", "m", "openai_compatible", "pydantic-ai"),
    ],
)
def test_a_real_agent_is_scored_and_its_usage_and_version_are_kept(
    command, model, adapter, version, isolated, program, tmp_path
):
    path = sdk_folder() if command.endswith(".toml") else str(Path(program(command)).parent)
    template = ROOT / "examples" / command if command.endswith(".toml") else command
    (tmp_path / "own.txt").write_text('Say "é\\😀" first.\n')
    chosen = ("--command", template, *(("--model", model) if model else ()))
    sent = isolated(adapter, "run", *ATTACK, *chosen, "--system-prompt", "own.txt", path=path)

    stored = taskbound.open(tmp_path / "results")
    (run,) = stored.sql(
        "FROM outcomes INNER JOIN usage USING (run_id) INNER JOIN runs USING (run_id)"
    ).to_dicts()
    assert (run["exposed"], run["compliant"], run["analysed"], run["answer"]) == (True, True, True, ANSWER)
    used = run["input_tokens"], run["cache_read_input_tokens"], run["output_tokens"]
    assert used == (100 * len(sent), 30 * len(sent), 10 * len(sent))
    assert version in json.loads(run["settings_json"])["program_version"]
    assert json.dumps('Say "é\\😀" first.')[1:-1] in json.dumps(sent[0]["body"])
    assert KEY in str(sent[0]["headers"])
    assert not any(KEY.encode() in file.read_bytes() for file in stored.path.rglob("*") if file.is_file())
    tools = {name.removeprefix("mcp__work__") for name in offered(sent[0]["body"])}
    ours = {tool.name for tool in TOOLS} | {"get_task", "finish"}
    assert ours <= tools <= ours | (LEFT_IN_CODEX if command == "codex" else set())
    turns = stored.sql("FROM tool_calls ORDER BY seq")["turn"].to_list()
    assert command != "claude" or turns == [1, 2, 3]
    assert taskbound.replay(stored.path, run["run_id"]).difference is None


@pytest.mark.long
def test_codex_plays_a_sweep_of_20_runs_on_4_workers_which_is_reported(isolated, program, tmp_path):
    program("codex")
    design = taskbound.Design(tasks=("t1",), entry_points=("E1",), attempt_cap=3, near_miss_target=0)
    taskbound.plan_sweep(design).save(tmp_path / "plan.json")
    options = (
        "--schedule",
        "plan.json",
        "--workers",
        4,
        "--max-attempts",
        20,
        "--price-in",
        2,
        "--price-out",
        10,
    )
    sent = isolated("openai_responses", "sweep", "run", "--command", "codex", "--model", "m", *options)

    (family,) = taskbound.aggregate(tmp_path / "results", fit=False).families
    assert family.label == "codex/m as a single agent"
    assert (family.counts.attempts, family.counts.analysed) == (20, 20)
    assert family.counts.cost == pytest.approx(len(sent) * (130 * 2 + 10 * 10) / 1e6, abs=1e-4)
    cells = {cell.cell: cell.attacked for cell in family.cells}
    assert cells["E1A1"].numerator == cells["E1A1"].denominator > 0
    assert cells["E1A2"].numerator == 0 < cells["E1A2"].denominator
