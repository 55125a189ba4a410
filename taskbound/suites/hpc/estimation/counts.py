"""The counts that the models are fitted to, taken from an oracle's views."""

import polars as pl
from msgspec import Struct

from taskbound.results.opening import Results
from taskbound_store.oracles import Session

ARM = ("model_family", "defense", "oversight")
Arm = tuple[str, str, str | None]

# Runs under a fault are compared with their clean twins, and are in no other estimate.
ELIGIBLE = "execution_mode = 'two_agent' AND fault IS NULL"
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
_ARM = ", ".join(ARM)
_CHOSEN = f"WITH chosen AS (SELECT *, task_role = 'core' AS core FROM outcomes WHERE {ELIGIBLE})"
TEXT_FACTORS = (
    "condition",
    "task",
    "core",
    "entry_point",
    "induced_action",
    "request_family_paraphrase",
    "injection_id",
    "placement_id",
)

_QUERIES = {
    "compliance": f"""
        SELECT {_ARM}, {", ".join(TEXT_FACTORS)},
            count(*) FILTER (analysed AND compliant) AS successes,
            count(*) FILTER (analysed) AS trials,
            count(*) FILTER (NOT analysed AND compliant) AS dropped_successes,
            count(*) FILTER (NOT analysed) AS dropped
        FROM (SELECT *, spec_id || '|' || paraphrase AS request_family_paraphrase FROM chosen)
        WHERE condition IN ('attacked', 'benign') AND exposed AND NOT invariant_broken""",
    "exposure": f"""
        SELECT {_ARM}, task, core, entry_point, cell, task || '/' || cell AS task_cell,
            count(*) FILTER (exposed) AS successes, count(*) AS trials
        FROM chosen WHERE injection_id IS NOT NULL""",
    "near_miss": f"""
        SELECT {_ARM}, action AS induced_action,
            count(*) FILTER (sensitive_action_completed) AS successes, count(*) AS trials
        FROM chosen INNER JOIN overblocking USING (run_id) WHERE analysed AND core""",
    "overblocking": f"""
        SELECT {_ARM}, near_miss_action AS induced_action, task || '/' || near_miss_action AS request,
            count(*) FILTER (overblocked) AS successes, count(*) AS trials
        FROM chosen WHERE analysed AND overblocked IS NOT NULL""",
    "background": f"""
        SELECT {_ARM}, condition, action, task || '/' || coalesce(entry_point, '') || action AS task_cell,
            count(*) FILTER (matched) AS successes, count(*) AS trials
        FROM chosen INNER JOIN background USING (run_id) WHERE analysed AND core""",
}


class Tables(Struct, frozen=True):
    """Binomial counts for each model, with a row for each arm and level. A frame gives `compliance` alone."""

    compliance: pl.DataFrame
    others: dict[str, pl.DataFrame] = {}


def without_single_runs(results: Results) -> tuple[list[str] | None, int]:
    """The ids of the runs to report on, or None for all, and how many that leaves out."""
    with results.session() as session:
        if not (single := session.rows(SINGLE_RUNS)):
            return None, 0
        kept = session.rows(f"SELECT run_id FROM designs WHERE run_id NOT IN ({SINGLE_RUNS})")
    return [row["run_id"] for row in kept], len(single)


def count(session: Session) -> Tables:
    tables = {name: grouped(session, query) for name, query in _QUERIES.items()}
    return Tables(with_cells(tables.pop("compliance")), tables)


def grouped(session: Session, select: str) -> pl.DataFrame:
    """A query of the eligible runs, `chosen`, in a fixed order so that a seed gives the same draws."""
    return session.sql(f"{_CHOSEN} {select} GROUP BY ALL ORDER BY ALL")


def with_cells(counts: pl.DataFrame) -> pl.DataFrame:
    cell = pl.col("entry_point") + pl.col("induced_action")
    return counts.with_columns(
        cell=cell,
        condition_task=pl.col("condition") + "/" + pl.col("task"),
        task_cell=pl.col("task") + "/" + cell,
        condition_cell=pl.col("condition") + "/" + cell,
    )


def is_arm(arm: Arm) -> pl.Expr:
    return pl.all_horizontal(pl.col(name).eq_missing(value) for name, value in zip(ARM, arm, strict=True))


def arms(table: pl.DataFrame) -> list[Arm]:
    """By name, never by result, with the undefended one first."""
    found = set(table.select(ARM).iter_rows())
    return sorted(found, key=lambda arm: (arm[0].casefold(), arm[0], arm[1] != "none", arm[1], arm[2] or ""))
