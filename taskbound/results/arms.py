"""Arms. An arm is one model family under one defense, and every figure is given for each arm."""

import polars as pl

from taskbound.results.opening import Results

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
_MODES = "SELECT DISTINCT execution_mode FROM events WHERE type = 'run_started' ORDER BY 1 DESC"


def without_single_runs(results: Results) -> tuple[list[str] | None, int]:
    """The ids of the runs to report on, or None for all, and how many that leaves out."""
    with results.session() as session:
        if not (single := session.rows(SINGLE_RUNS)):
            return None, 0
        kept = session.rows(f"SELECT run_id FROM designs WHERE run_id NOT IN ({SINGLE_RUNS})")
    return [row["run_id"] for row in kept], len(single)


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
