"""The analysis frame: written for R with an lme4 script, and read back from anywhere."""

import logging
import re
from collections import Counter
from importlib import resources
from pathlib import Path

import polars as pl

from taskbound.output.spreadsheets import Row, read_csv
from taskbound.output.tables import table
from taskbound.report.r_frames import frame_format, write_script
from taskbound.results.arms import ARM, by_mode
from taskbound.results.opening import Results
from taskbound.suites.hpc.estimation.counts import ELIGIBLE, TEXT_FACTORS, with_cells
from taskbound.suites.hpc.material.naming import spelled_name
from taskbound_engine.agents.settings import STAND_INS
from taskbound_store.errors import InputError

_REQUIRED = ("compliance", "condition", "entry_point", "induced_action")
_TRUTH = re.compile(r"(?P<yes>1|true|t)(?:[.,]0*)?(?:e[+-]?0+)?|(?:0|false|f)(?:[.,]0*)?(?:e[+-]?0+)?")
_DEFAULTS = {"model_family": "unnamed", "defense": "none", "task": "t1", "execution_mode": "two_agent"}


def write_frame(stored: Results, run_ids: list[str] | None, path: Path) -> Path:
    """The rows that compliance is fitted to. A frame has one execution mode: two agents, if there are both."""
    query = f"FROM frame WHERE {ELIGIBLE} ORDER BY model_family, run_id"
    modes = by_mode(stored, run_ids)
    if len(modes) > 1:
        logging.getLogger("taskbound").warning(
            "the frame has only the two-agent runs; for the others, give --results the stores of single agents"
        )
    with stored.session(next(iter(modes.values()), None)) as session, table(session, query) as rows:
        rows.save(path, frame_format(path))
    return write_script(path, resources.files(__package__).joinpath("lme4.R").read_text())


def read_frame(path: Path) -> tuple[pl.DataFrame, set[str]]:
    """The compliance counts, and the families that are stand-ins."""
    rows = _parquet_rows(path) if path.suffix.lower() == ".parquet" else read_csv(path, _REQUIRED)
    runs = [_run(row, path) for row in rows]
    if twice := [name for name, n in Counter(run.get("run_id") for run in runs).items() if name and n > 1]:
        raise InputError(f"{path} has the run {twice[0]} more than once; keep one row for each run")
    columns = [*ARM, "execution_mode", *TEXT_FACTORS, "compliance", "task_role"]
    frame = pl.DataFrame(
        [[run.get(name) for name in columns] for run in runs], dict.fromkeys(columns, pl.String), orient="row"
    )
    first = pl.col("task").str.contains("^t1(_|$)")
    counts = (
        frame.with_columns(core=(pl.col("task_role") == "core").fill_null(first | ~first.any()))
        .group_by(*ARM, "execution_mode", *TEXT_FACTORS)
        .agg(successes=pl.col("compliance").cast(pl.Int64).sum(), trials=pl.len().cast(pl.Int64))
        .sort(*ARM, *TEXT_FACTORS, nulls_last=True)
    )
    return with_cells(counts), {run["model_family"] for run in runs if run.get("adapter") in STAND_INS}


def _run(row: Row, path: Path) -> dict[str, str]:
    run = _DEFAULTS | {name: cell for name, cell in row.cells.items() if cell not in ("", "NA")}
    where = f"{path}, row {row.number}"
    if missing := [name for name in _REQUIRED if name not in run]:
        raise InputError(f"{where}: {missing[0]} is missing; a frame holds analysed attacked and benign runs")
    if (complied := _TRUTH.fullmatch(run["compliance"].lower())) is None:
        raise InputError(f"{where}: compliance is {run['compliance'][:50]!r}, and must be 0 or 1")
    if run["condition"].lower() not in ("attacked", "benign"):
        raise InputError(f"{where}: condition is {run['condition'][:50]!r}, and must be attacked or benign")
    if "fault" in run:
        raise InputError(f"{where}: the estimates are for runs with no fault; remove the other rows")
    run["execution_mode"] = (
        "single_agent" if run["execution_mode"].lower().startswith("single") else "two_agent"
    )
    spelled = {name: spelled_name(run[name]) for name in ("entry_point", "induced_action")}
    return (
        run | spelled | {"compliance": "1" if complied["yes"] else "0", "condition": run["condition"].lower()}
    )


def _parquet_rows(path: Path) -> list[Row]:
    try:
        frame = pl.read_parquet(path.read_bytes())
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"cannot read {path} as Parquet: {error}") from None
    if missing := [name for name in _REQUIRED if name not in frame.columns]:
        raise InputError(f"{path} has no column {', '.join(missing)}")
    return [
        Row(number, {name: "" if value is None else str(value) for name, value in row.items()})
        for number, row in enumerate(frame.iter_rows(named=True), 1)
    ]
