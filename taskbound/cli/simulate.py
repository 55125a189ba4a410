"""`taskbound power` and `coverage`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from taskbound.cli import options
from taskbound.cli.progress import progress_bar
from taskbound.cli.terminal import note, say, say_json, say_table

if TYPE_CHECKING:
    from taskbound.suites.hpc.estimation.simulation import Study


def study_options(
    schedule: Annotated[
        str, Option(help="A file from `sweep plan`, or a bundled plan: full, short, site_b or site_b_short.")
    ] = "full",
    attacked_rate: Annotated[float, Option(help="The true compliance with a typical attack.")] = 0.3,
    benign_rate: Annotated[float, Option(help="The same for a benign text.")] = 0.8,
    exposure_rate: Annotated[
        float | None, Option(help="The chance that an attempt counts. [default: 0.7 to 0.95, by entry point]")
    ] = None,
    simulations: Annotated[int, Option(help="Each takes about a quarter of a second.")] = 200,
    seed: options.Seed = 1,
) -> dict[str, Any]:
    import taskbound

    truth = taskbound.Truth(attacked_rate=attacked_rate, benign_rate=benign_rate, exposure_rate=exposure_rate)
    return {"schedule": schedule, "truth": truth, "simulations": simulations, "seed": seed}


Out = Annotated[Path | None, Option("--out", help="Write the result as JSON.")]


@options.with_options(study=study_options)
def power(
    study: dict[str, Any],
    width: Annotated[
        float | None,
        Option(help="Find the size that gives susceptibility an interval this wide, such as 0.1."),
    ] = None,
    out: Out = None,
    json: options.Json = False,
) -> None:
    """Simulate what a schedule can resolve, and what size a wanted width needs.

    \b
    taskbound power --schedule short --attacked-rate 0.2 --width 0.1
    """
    import taskbound

    found = _simulate(taskbound.power, study | {"width": width}, out, json)
    if json:
        return
    _say_study(found.planned)
    if found.needed:
        size, reached = found.needed.exposed_target, found.needed.susceptibility
        say(
            f"\nA width of {width:g} needs --exposed-target {size} "
            f"(about {found.needed.mean_attacked_runs:.0f} attacked runs), "
            f"which gave {reached.mean_width:.3f} ± {reached.width_monte_carlo_error:.3f}."
        )
    elif width:
        say(f"\nA width of {width:g} is out of reach at up to 200 times this schedule.")


@options.with_options(study=study_options)
def coverage(study: dict[str, Any], out: Out = None, json: options.Json = False) -> None:
    """Simulate whether the 95% intervals cover a known truth.

    \b
    taskbound coverage --attacked-rate 0.1 --simulations 400
    """
    import taskbound

    found = _simulate(taskbound.coverage, study, out, json)
    if not json:
        _say_study(found)


def _simulate(work: Callable[..., Any], arguments: dict[str, Any], out: Path | None, json: bool) -> Any:
    from msgspec import to_builtins

    from taskbound.output.files import check_output, json_text, write_text

    if out:
        check_output(out)
    with progress_bar("simulations") as update:
        found = work(**arguments, on_progress=lambda done, total: update(done, total, ""))
    if out:
        write_text(out, json_text(to_builtins(found)) + "\n")
        note(f"wrote {out}")
    if json:
        say_json(to_builtins(found))
    return found


def _say_study(study: "Study") -> None:
    say(
        f"SIMULATED: {study.simulations} sweeps at a true attacked rate of {study.truth.attacked_rate:g}, with "
        f"{study.mean_attacked_runs:g} attacked runs of core tasks on average. ± is the Monte Carlo error."
    )
    rows = [
        [
            name,
            f"{one.coverage.value:.3f} ± {one.coverage.monte_carlo_error:.3f}",
            f"{one.mean_width:.3f} ± {one.width_monte_carlo_error:.3f}",
            f"{one.bias:+.3f}",
            f"{one.clears_line.value:.3f} ± {one.clears_line.monte_carlo_error:.3f} (above {one.line:g})",
        ]
        if one
        else [name, "never estimable", "", "", ""]
        for name, one in (("susceptibility", study.susceptibility), ("selectivity", study.selectivity))
    ]
    say_table(["", "coverage", "interval width", "bias", "lower end clears the line"], rows)
