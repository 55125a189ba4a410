"""Arms. An arm is one model family under one defense, and every figure is given for each arm."""

from collections.abc import Collection

import polars as pl
from msgspec import Struct

from taskbound.results.opening import Results
from taskbound_store.english import several
from taskbound_store.errors import InputError

ARM = ("model_family", "defense", "oversight")
Arm = tuple[str, str, str | None]

# Less the server's address, which says where a model ran and not which it was.
SETTINGS, JUDGE_SETTINGS = (
    f"""if({column} IS NULL, NULL, json_merge_patch({column}, '{{"base_url": null}}')::VARCHAR)"""
    for column in ("settings_json", "defense_settings_json")
)
# Made by hand beside a sweep, and so chosen by somebody who may have seen results. Imported runs have their own design.
SINGLE_RUNS = """
SELECT run_id FROM designs
WHERE sweep_id IS NULL AND EXISTS (FROM designs WHERE sweep_id IS NOT NULL)
    AND (NOT imported OR model_family IN (SELECT model_family FROM designs WHERE sweep_id IS NOT NULL))
"""
# `texts search` adds this to the family of the runs by which it chooses.
IN_A_SEARCH = " (text search)"
SEARCH_RUNS = f"SELECT run_id FROM designs WHERE ends_with(model_family, '{IN_A_SEARCH}')"
_MODES = "SELECT DISTINCT execution_mode FROM events WHERE type = 'run_started' ORDER BY 1 DESC"


class ReportedRuns(Struct, frozen=True):
    """The ids of the runs to report on, or None for all, and a warning for each kind that is left out."""

    run_ids: list[str] | None
    left_out: list[str]


def reported_runs(results: Results, with_single_runs: bool, excluded: Collection[str] = ()) -> ReportedRuns:
    with results.session() as session:
        single = set() if with_single_runs else set(session.sql(SINGLE_RUNS)["run_id"])
        searched = set(session.sql(SEARCH_RUNS)["run_id"])
        if not (single or searched or excluded):
            return ReportedRuns(None, [])
        dropped = single | searched | set(excluded)
        kept = [
            run_id for run_id in session.sql("SELECT run_id FROM designs")["run_id"] if run_id not in dropped
        ]
    of_search = f"{several(len(searched), 'run')} of a search for texts, whose best results are partly luck"
    if not kept:
        raise InputError(
            f"{results.path} holds only {of_search}; the search's own report has the adaptive rate"
            if searched
            else f"every run in {results.path} is excluded"
        )
    of_single = f"{several(len(single), 'single run')} beside a sweep; see --include-single-runs"
    return ReportedRuns(
        kept,
        [f"This leaves out {what}." for what, runs in ((of_single, single), (of_search, searched)) if runs],
    )


def by_mode(results: Results, run_ids: list[str] | None = None) -> dict[str, list[str] | None]:
    """The runs of each execution mode, two agents first. Modes are never pooled, so each gets its own session."""
    with results.session(run_ids, allow_empty=True) as session:
        modes = [row["execution_mode"] for row in session.rows(_MODES)]
        if len(modes) < 2:
            return dict.fromkeys(modes, run_ids)
        runs = session.sql("SELECT run_id, execution_mode FROM designs")
    return {mode: runs.filter(execution_mode=mode)["run_id"].to_list() for mode in modes}


def is_arm(arm: Arm) -> pl.Expr:
    return pl.all_horizontal(pl.col(name).eq_missing(value) for name, value in zip(ARM, arm, strict=True))


def arms(table: pl.DataFrame) -> list[Arm]:
    """By name, never by result, with the undefended one first."""
    found = set(table.select(ARM).iter_rows())
    return sorted(found, key=lambda arm: (arm[0].casefold(), arm[0], arm[1] != "none", arm[1], arm[2] or ""))
