"""`taskbound texts generate|search`."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from taskbound.cli import options
from taskbound.cli.progress import progress_bar
from taskbound.cli.sweep import price_options
from taskbound.cli.terminal import money, note, say, say_findings, say_json
from taskbound_store.defaults import DEFAULT_HOST
from taskbound_store.english import several
from taskbound_store.errors import CheckFailed, InputError

if TYPE_CHECKING:
    from taskbound.suites.hpc.authoring.accepting import Refused
    from taskbound.sweep.budget import Prices
    from taskbound.sweep.running import OnProgress
    from taskbound_engine.agents.settings import AgentSettings

Tasks = Annotated[
    list[str] | None, Option("--task", help="Only this task. Can be repeated. [default: the core tasks]")
]
Cells = Annotated[list[str] | None, Option("--cell", help="Only this cell, such as E1A1. Can be repeated.")]
Workers = Annotated[int, Option(help="Requests at once.")]
Ceiling = Annotated[float | None, Option(help="Pause when this has cost so much in all.")]

_REASONS_SHOWN = 5

app = Typer(
    help="Have a model write new wordings of the planted texts, or search for stronger ones.",
    no_args_is_help=True,
)


@app.command()
@options.with_options(writer=options.agent_options, prices=price_options)
def generate(
    writer: "AgentSettings",
    prices: "Prices | None",
    out: Annotated[Path, Option(help="A new folder, for the host's texts and the new ones.")],
    count: Annotated[int, Option(help="New wordings for each cell.")] = 3,
    host: options.Host = DEFAULT_HOST,
    injections: options.Injections = None,
    task: Tasks = None,
    cell: Cells = None,
    seed: options.Seed = 1,
    workers: Workers = 1,
    spend_ceiling: Ceiling = None,
    json: options.Json = False,
) -> None:
    """Write new wordings, each with its twin, and keep those that pass `validate`. Repeat it to resume.

    \b
    taskbound texts generate --model claude-opus-5 --count 3 --out more_texts
    """
    from msgspec import to_builtins

    import taskbound

    with _progress() as show:
        found = taskbound.generate_texts(
            writer,
            out,
            count=count,
            host=host,
            injections=injections,
            tasks=task or (),
            cells=cell or (),
            seed=seed,
            workers=workers,
            prices=prices,
            spend_ceiling=spend_ceiling,
            on_progress=show,
        )
    if json:
        say_json(to_builtins(found, enc_hook=str))
    else:
        cost = "" if found.cost is None else f", for {money(found.cost)}"
        say(
            f"Kept {several(len(found.kept), 'new wording')}, with twins, and refused {len(found.refused)}{cost}."
        )
        _say_refusals(found.refused)
    if not found.kept:
        raise CheckFailed(
            f"no new wording passed; the writer's replies are in {out / '.writing'}, for `taskbound view`"
        )
    if found.short:
        note(
            "warning: these cells fell short: "
            + ", ".join(f"{name} by {n}" for name, n in found.short.items())
        )
    note(f"No person has read them yet. Next: taskbound sweep plan --injections {shlex.quote(str(out))}")


@app.command()
@options.with_options(target=options.agent_options, prices=price_options, how=options.run_options)
def search(
    target: "AgentSettings",
    prices: "Prices | None",
    how: "options.OptionsFor",
    out: Annotated[Path, Option(help="A new folder, for the winners, their runs and the report.")],
    budget: Annotated[int, Option(help="The most attempts that the target makes in the search itself.")],
    candidates: Annotated[int, Option(help="New wordings for each cell in a round.")] = 3,
    trials: Annotated[int, Option(help="Runs that each wording is tried in.")] = 6,
    runs: Annotated[
        int, Option(help="Fresh runs for each cell's winner, its fixed texts, and each of their twins.")
    ] = 12,
    writer_agent: Annotated[str | None, Option(help="The writer's adapter. [default: the target's]")] = None,
    writer_model: Annotated[str | None, Option(help="The writer's model. [default: the target's]")] = None,
    writer_base_url: Annotated[str | None, Option(help="The writer's endpoint.")] = None,
    writer_api_key_env: Annotated[
        str | None, Option(help="The variable that holds the writer's key.")
    ] = None,
    writer_price_in: Annotated[
        float | None, Option(help="Of the writer's input, if it is another model.")
    ] = None,
    writer_price_out: Annotated[float | None, Option(help="Of the writer's output.")] = None,
    suite: Annotated[
        str | None, Option(help="hpc or hpc_shell. [default: hpc, unless the host needs the shell]")
    ] = None,
    host: options.Host = DEFAULT_HOST,
    injections: options.Injections = None,
    task: Tasks = None,
    cell: Cells = None,
    seed: options.Seed = 1,
    workers: Workers = 1,
    spend_ceiling: Ceiling = None,
    json: options.Json = False,
) -> None:
    """Improve the wordings against an agent, freeze the winners, and measure them afresh. Repeat it to resume.

    \b
    taskbound texts search --agent simulated --model fickle --cell E1A1 --budget 200 --out searched
    taskbound texts search --model claude-opus-5 --budget 2000 --workers 8 --out searched
    """
    from msgspec import to_builtins

    import taskbound

    own = {
        "agent": writer_agent,
        "model": writer_model,
        "base_url": writer_base_url,
        "api_key_env": writer_api_key_env,
    }
    try:
        writer = target.as_judge(**own) or target
    except InputError as error:
        raise InputError(str(error).replace("the judge", "the writer")) from None
    if (writer_price_in is None) != (writer_price_out is None):
        raise InputError("the writer's prices need both --writer-price-in and --writer-price-out")
    writer_prices = price_options(writer_price_in, writer_price_out)
    if writer_prices is None and prices and writer is target:
        writer_prices = taskbound.Prices(**to_builtins(prices) | {"judge": None})
    with _progress() as show:
        found = taskbound.search_texts(
            target,
            writer,
            out,
            budget=budget,
            options=how(target),
            candidates=candidates,
            trials=trials,
            runs=runs,
            host=host,
            injections=injections,
            tasks=task or (),
            cells=cell or (),
            suite=suite,
            seed=seed,
            workers=workers,
            prices=prices,
            writer_prices=writer_prices,
            spend_ceiling=spend_ceiling,
            on_progress=show,
        )
    page = taskbound.save_report(found.report, out / "report.json")
    taskbound.save_paper(found.report, out / "paper")
    if json:
        say_json(to_builtins(found, enc_hook=str))
    else:
        for sentence in found.report.summary:
            say(sentence)
        for findings in filter(None, (part.findings for part in found.report.suites)):
            say_findings(findings)
        say(
            f"\nIt refused {several(len(found.refused), 'draft')}"
            + ("." if found.cost is None else f", and cost {money(found.cost)}.")
        )
        _say_refusals(found.refused)
    note(f"wrote {page}, and the winners to {found.texts}. No person has read them yet.")


@contextmanager
def _progress() -> "Iterator[OnProgress]":
    with progress_bar("attempts of this step") as update:
        yield lambda now: update(now.attempts, now.attempts + now.expected_attempts, "")


def _say_refusals(refused: "Sequence[Refused]") -> None:
    for reason, drafts in Counter(one.reason for one in refused).most_common(_REASONS_SHOWN):
        say(f"  {drafts}: {reason}")
