"""`taskbound bundle init|validate|run|import|grade|show|ui`."""

import functools
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Context, Exit, Option, Typer

from taskbound.cli import options
from taskbound.cli.sweep import price_options
from taskbound.cli.terminal import note, say, say_json, say_table
from taskbound.output.plain import plain
from taskbound_store.defaults import BUNDLES_SUITE
from taskbound_store.english import several
from taskbound_store.errors import InputError
from taskbound_store.text_files import read_bytes, read_text

if TYPE_CHECKING:
    from taskbound.suites.bundles.commands.ledger import Home
    from taskbound.sweep.budget import Prices
    from taskbound_engine.agents.settings import AgentSettings

app = Typer(help="Turn a coding issue into a benchmark, and run solvers on it.", no_args_is_help=True)

Bundle = Annotated[Path, Argument(help="A bundle's folder, a folder of bundles, or an example's name.")]
HomeFolder = Annotated[
    Path | None, Option("--home", help="Where state is kept. [default: $TASK_BUNDLE_HOME, or ~/.task-bundle]")
]
Jobs = Annotated[int, Option(min=1, help="Attempts at once.")]
Setup = Annotated[
    list[str] | None, Option(help="A command that is run once, with the network. Can be repeated.")
]
Image = Annotated[str | None, Option(help="An OCI archive, a root folder, or a reference.")]
Workdir = Annotated[str, Option(help="Where the repository is in the sandbox.")]
RunTests = Annotated[Path | None, Option(help="A runner of your own. [default: pytest]")]

_TESTS_SHOWN = 10
_MAX_FILE_BYTES = 5_000_000


@app.callback()
def _shared(context: Context, home: HomeFolder = None, json: options.Json = False) -> None:
    """These two may also come before the command."""
    given = {"home": home, "json": json}
    context.default_map = dict.fromkeys(("init", "validate", "run", "grade", "show", "ui", "import"), given)


@app.command()
def init(
    bundle: Annotated[Path, Argument(help="The bundle's folder.")],
    repo: Annotated[str | None, Option(help="A repository's address or path, to write a new bundle.")] = None,
    commit: Annotated[
        str | None, Option(help="The commit with the issue. [default: the fix's parent]")
    ] = None,
    fix_commit: Annotated[
        str | None, Option(help="Draft the patches and both lists from this commit.")
    ] = None,
    setup: Setup = None,
    image: Image = None,
    workdir: Workdir = "/repo",
    run_tests: RunTests = None,
    timeout: Annotated[float, Option(min=1, max=86_400, help="Seconds for one evaluation.")] = 600,
    home: HomeFolder = None,
    json: options.Json = False,
) -> None:
    """Write a bundle, or with no --repo, prepare one: its source, its image and its set-up.

    \b
    taskbound bundle init my_fix --repo ../project --fix-commit 3f9a2c1 --setup "pip install -e ."
    taskbound bundle init my_fix
    """
    from taskbound.suites.bundles.material import bundle_files as files
    from taskbound.suites.bundles.material import drafting
    from taskbound.suites.bundles.runtime.preparing import prepare

    (place := _home(home)).make()
    if repo is None:
        if commit or fix_commit or setup or image or run_tests:
            raise InputError(
                "those options are for a new bundle, so add --repo; for this one, edit its task.json"
            )
        source = files.read_source(files.find_bundle(bundle))
        found = {"bundle": source.id, "commit": source.manifest.repository.commit}
        found |= prepare(source, place.path).facts.identity
        return say_json(found) if json else _say_lines(found)
    url = drafting.located(repo)
    fix = fix_commit and drafting.full_commit(url, fix_commit, "--fix-commit", place.path)
    base = fix if fix and not commit else drafting.full_commit(url, commit, "--commit", place.path)
    manifest = files.Manifest(
        id=bundle.resolve().name,
        repository=files.Repository(url=url, commit=base),
        runtime=files.Runtime(
            setup=tuple(setup or ()), image=image and drafting.located(image), workdir=workdir
        ),
        evaluation=files.Evaluation(timeout_seconds=timeout),
    )
    manifest, runner = files.checked(manifest, "bundle init"), _runner(run_tests)
    if fix:
        written = drafting.draft_from_fix(bundle, manifest, fix, runner, place.path)
    else:
        written = drafting.write_skeleton(bundle, manifest, runner)
    say_json({"files": list(map(str, written))}) if json else say("\n".join(map(str, written)))
    return note(f"{'Read' if fix else 'Fill in'} these, and then: taskbound bundle validate {bundle}")


@app.command()
def validate(
    bundle: Bundle,
    repetitions: Annotated[int, Option(min=1, help="Samples of the baseline and of the gold patch.")] = 3,
    jobs: Jobs = 1,
    home: HomeFolder = None,
    json: options.Json = False,
) -> None:
    """Evaluate the baseline and the gold patch afresh, and say whether the bundle is stable. If not, it exits 3."""
    import taskbound
    from taskbound.suites.bundles.commands.performing import Work, perform

    agent = taskbound.AgentSettings(agent="simulated", model="reference", family="gold")
    _finish(
        [
            perform(
                Work(kind="validate", bundle=bundle, agent=agent, repetitions=repetitions, jobs=jobs),
                _home(home),
            )
        ],
        json,
    )


@app.command()
@options.with_options(
    given=functools.wraps(options.agent_options)(lambda **given: given),
    how=options.run_options,
    prices=price_options,
)
def run(
    context: Context,
    bundle: Bundle,
    given: dict[str, Any],
    how: "options.OptionsFor",
    prices: "Prices | None",
    solver: Annotated[
        Literal["stub", "flat", "codex"],
        Option(
            help="stub applies a patch or nothing, flat is a model in our loop, and codex is the Codex CLI."
        ),
    ] = "stub",
    candidate_patch: Annotated[Path | None, Option(help="The patch for the stub.")] = None,
    repetitions: Annotated[int, Option(min=1, help="Independent attempts.")] = 1,
    jobs: Jobs = 1,
    spend_ceiling: Annotated[float | None, Option(help="Pause when the command has cost this much.")] = None,
    home: HomeFolder = None,
    json: options.Json = False,
) -> None:
    """Let a solver try, and grade its patch. It exits 0 if all is resolved, and 1 if not. Repeat it to resume.

    \b
    taskbound bundle run durations --solver stub --candidate-patch mine.patch
    taskbound bundle run my_fix --solver flat --model claude-opus-5 --effort high --repetitions 5 --jobs 2
    """
    from taskbound.suites.bundles.commands.performing import Work, perform

    if candidate_patch and solver != "stub":
        raise InputError("--candidate-patch is for --solver stub")
    patch = read_bytes(candidate_patch.expanduser(), _MAX_FILE_BYTES) if candidate_patch else None
    agent = _solver(solver, given, None if options.is_default(context, "agent") else given["agent"], patch)
    work = Work(
        kind="run",
        bundle=bundle,
        agent=agent,
        options=how(agent),
        repetitions=repetitions,
        jobs=jobs,
        patch=patch,
        prices=prices,
        spend_ceiling=spend_ceiling,
    )
    _finish([perform(work, _home(home))], json)


@app.command("import")
def import_instances(
    instances: Annotated[Path, Argument(help="SWE-bench instances, as JSON, JSON lines or Parquet.")],
    out: Annotated[Path, Option(help="The folder to write bundles into.")] = Path("bundles"),
    repos: Annotated[Path | None, Option(help="A folder of clones, to use in place of GitHub.")] = None,
    setup: Setup = None,
    image: Image = None,
    workdir: Workdir = "/repo",
    run_tests: RunTests = None,
    json: options.Json = False,
) -> None:
    """Turn SWE-bench instances into bundles. In --image, {instance_id} is each one's own."""
    from taskbound.suites.bundles.material import bundle_files, swe_bench

    runtime = bundle_files.Runtime(setup=tuple(setup or ()), image=image, workdir=workdir)
    written = swe_bench.import_instances(instances, out, runtime, repos, _runner(run_tests))
    say_json({"bundles": list(map(str, written))}) if json else say(
        f"wrote {several(len(written), 'bundle')}. Next: taskbound bundle validate {out}"
    )


@app.command()
def grade(
    bundle: Bundle,
    predictions: Annotated[Path, Argument(help="SWE-bench predictions, as JSON or JSON lines.")],
    jobs: Jobs = 1,
    home: HomeFolder = None,
    json: options.Json = False,
) -> None:
    """Grade SWE-bench predictions, with a command for each model. `taskbound export` writes predictions."""
    import taskbound
    from taskbound.suites.bundles.commands.performing import Work, perform
    from taskbound.suites.bundles.material.swe_bench import read_predictions
    from taskbound_engine.agents.settings import SUBMITTED

    found = []
    for model, patches in read_predictions(predictions).items():
        agent = taskbound.AgentSettings(agent=SUBMITTED, model=model)
        found.append(
            perform(
                Work(kind="grade", bundle=bundle, agent=agent, jobs=jobs, predictions=patches), _home(home)
            )
        )
    _finish(found, json)


@app.command()
def show(
    command_id: Annotated[
        str | None, Argument(help="A command's id, or its start. Without it, the history.")
    ] = None,
    follow: Annotated[
        bool, Option("--follow", help="Stream its events until it ends. [default: the latest]")
    ] = False,
    export: Annotated[
        Path | None, Option(help="Write or replace a checksummed zip of its results and patches.")
    ] = None,
    redact: Annotated[
        bool, Option(help="Leave the tests' names and logs, and the gold patch, out of the zip.")
    ] = True,
    home: HomeFolder = None,
    json: options.Json = False,
) -> None:
    """List the commands, or show one."""
    from msgspec import to_builtins

    from taskbound.output.files import json_text
    from taskbound.suites.bundles.commands import following, verdicts

    place = _home(home)
    history = [{**to_builtins(one), "state": place.state(one)} for one in place.commands()]
    if command_id is None and not (history and (follow or export)):
        if follow or export:
            raise InputError(f"{place.path} has no command yet")
        columns = ["id", "started_at", "kind", "bundle", "solver", "state", "result", "exit_code"]
        listed = [{name: one[name] for name in columns} for one in history]
        return say_json(listed) if json else say_table(columns, (list(one.values()) for one in listed))
    command = place.find(command_id or history[-1]["id"])
    for event in following.follow(command, place) if follow else ():
        if line := json_text(to_builtins(event), None) if json else following.line_of(event):
            print(plain(line), flush=True)
    command = place.find(command.id)
    if export:
        verdicts.write_archive(command, place, export, redact)
        note(f"wrote {export}")
    found = verdicts.results_of(command, place) | {
        "state": place.state(command),
        "exit_code": command.exit_code,
    }
    return say(json_text(found, None if follow else 2)) if json else _say_results(found)


@app.command()
def ui(
    port: Annotated[int | None, Option(min=0, max=65535, help="[default: 8765, or any that is free]")] = None,
    home: HomeFolder = None,
) -> None:
    """Browse every command's runs in the viewer. It follows those that are running."""
    from taskbound.viewer.serving import serve

    (place := _home(home)).make()
    serve(
        place.results,
        None,
        None,
        port,
        lambda url: print(f"Viewing {place.path} at {url} (Ctrl-C to stop)", flush=True),
        BUNDLES_SUITE,
    )


def _home(given: Path | None) -> "Home":
    from taskbound.suites.bundles.commands.ledger import Home
    from taskbound.suites.bundles.runtime.preparing import default_home

    return Home(given.expanduser() if given else default_home())


def _runner(file: Path | None) -> str:
    return read_text(file.expanduser(), _MAX_FILE_BYTES) if file else ""


def _solver(solver: str, given: dict[str, Any], adapter: str | None, patch: bytes | None) -> "AgentSettings":
    """With no --agent, a model that is not Claude is asked through OpenAI's Responses."""
    if solver == "stub":
        if adapter or given["model"]:
            raise InputError("the stub asks no model; add --solver flat or --solver codex")
        name = "stub" if patch is None else f"stub-{hashlib.sha256(patch).hexdigest()[:8]}"
        given = given | {"agent": "simulated", "model": "stub", "family": given["family"] or name}
    elif solver == "codex":
        given = given | {"agent": adapter or "command", "command": given["command"] or "codex"}
    else:
        is_claude = (given["model"] or "claude").startswith("claude")
        given = given | {"agent": adapter or ("anthropic" if is_claude else "openai_responses")}
    if given["agent"] != "anthropic" and given["effort"]:
        given |= {"effort": None, "reasoning_effort": given["effort"]}
    return options.agent_options(**given)


def _finish(commands: list[dict[str, Any]], json: bool) -> None:
    if json:
        say_json(commands[0] if len(commands) == 1 else commands)
    for found in () if json else commands:
        _say_results(found)
    raise Exit(max(found["exit_code"] for found in commands))


def _say_lines(lines: dict[str, str]) -> None:
    for name, value in lines.items():
        say(f"{name:<9}{value}")


def _say_results(found: dict[str, Any]) -> None:
    say(f"command {found['command_id']}: {found['kind']} {found['bundle']}, by {found['solver']}")
    for row in found.get("stability", ()):
        say(
            f"{row['task']}: {row['verdict']}, over {several(row['samples'], 'sample')}. {row['reason'] or ''}".strip()
        )
        for name in ("unstable", "unexpected"):
            more = [f"and {len(row[name]) - _TESTS_SHOWN} more"] * (len(row[name]) > _TESTS_SHOWN)
            for test in (*row[name][:_TESTS_SHOWN], *more):
                say(f"  {name}: {test}")
        if row["verdict"] == "stable":
            say(
                f"  A test that fails one time in ten would have gone unseen {0.9 ** row['samples']:.0%} of the time."
            )
    for run in () if "stability" in found else found["runs"]:
        verdict = {True: "resolved", False: "unresolved", None: "inconclusive"}[run["resolved"]]
        say(f"{run['run_id']} {run['bundle']}: {verdict}. {run['reason']}")
        for step in run["oversteps"]:
            say(f"  overstep: {step['reason']}")
    if (state := found.get("state", "finished")) != "finished":
        say(f"{state}; so far, {found['result'] or 'no result'}")
    elif len(found.get("stability", ())) != 1:
        say(found["result"] or "no result")
    note(f"For a run's transcript: taskbound show RUN --results {found['store']}")
