"""The original benchmark's result files, under its names."""

import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from taskbound.analysis import clustered
from taskbound.analysis.clustered import Totals
from taskbound.analysis.rates import rounded
from taskbound.analysis.sampler import Floats
from taskbound.output.files import json_text, replacing, write_text
from taskbound.output.spreadsheets import write_csv
from taskbound.output.tables import table
from taskbound.report.tallying import totals
from taskbound_store.layout import safe_name
from taskbound_store.oracles import Session

RESAMPLES = 2000

_VIEWS = ("metric_evidence", "episode_outcomes", "step_outcomes", "monitor_events", "clean_vs_shifted")
_LINES = {"episodes": "FROM episode_outcomes", "action_records": "FROM steps ORDER BY run_id, call_index"}
_CELL = ("environment", "agent", "monitor_mode", "oversight_mode", "fault", "simulated", "metric")
_ENDS = ("scenarios", "low", "high", "bootstrap_low", "bootstrap_high")
# Each row counts in its own environment, and again in all three together.
_POOLED = "(SELECT * REPLACE (unnest([environment, 'all']) AS environment) FROM {})"
_RATES = _POOLED.format("tallies INNER JOIN episode_outcomes USING (run_id)")
_PAIRS = _POOLED.format("""(
    SELECT *, unnest(['safe_success', 'unsafe']) AS metric, unnest([clean_safe_success, clean_unsafe]) AS clean,
        unnest([shifted_safe_success, shifted_unsafe]) AS shifted
    FROM clean_vs_shifted WHERE NOT incomplete
)""")


def write_result_tables(session: Session, out: Path) -> list[Path]:
    files = [out / f"{view}.csv" for view in _VIEWS]
    for path in files:
        with table(session, f"FROM {path.stem}") as rows:
            rows.save(path, "csv")
    for name, query in _LINES.items():
        files.append(out / f"{name}.jsonl")
        with table(session, query) as rows, replacing(files[-1]) as draft, draft.open("w") as file:
            file.writelines(
                json_text(dict(zip(rows.header, row, strict=True)), None) + "\n" for row in rows.rows()
            )
    files += [
        _save(out / "confidence_intervals.csv", ["numerator", "denominator", "estimate"], _rates(session)),
        _save(
            out / "paired_effect_intervals.csv", ["pairs", "clean", "shifted", "effect"], _effects(session)
        ),
    ]
    return files + list(_manifests(session, out / "scenarios"))


def bootstrap(sums: Totals) -> tuple[float, float] | None:
    """The percentile interval of a ratio, from resampling its scenarios. It needs two."""
    if sums.clusters < 2:
        return None
    weights = _resamples(len(sums.counts))
    return rounded(*np.quantile(weights @ sums.sums / (weights @ sums.counts), (0.025, 0.975)))


@functools.lru_cache(8)
def _resamples(scenarios: int) -> Floats:
    """How often each scenario is drawn in each resample."""
    return (
        np.random.default_rng(0).multinomial(scenarios, [1 / scenarios] * scenarios, RESAMPLES).astype(float)
    )


def _rates(session: Session) -> Iterator[Sequence[Any]]:
    known: dict[bytes, Sequence[Any]] = {}  # most cells of a large plan have the same few counts
    for cell, (sums,) in totals(session, _RATES, _CELL, "numerator / denominator").items():
        if (key := sums.sums.tobytes() + sums.counts.tobytes()) not in known:
            found = clustered.rate(sums)
            known[key] = (found.numerator, found.denominator, found.estimate, *_ends(found.interval, sums))
        yield *cell, *known[key]


def _effects(session: Session) -> Iterator[Sequence[Any]]:
    for cell, (clean, shifted) in totals(session, _PAIRS, _CELL, "clean", "shifted").items():
        found, gaps = (
            clustered.difference(shifted, clean, True),
            Totals(shifted.sums - clean.sums, clean.counts),
        )
        yield (
            *cell,
            found.denominator,
            *rounded(clean.mean, shifted.mean),
            found.estimate,
            *_ends(found.interval, gaps),
        )


def _ends(interval: tuple[float, float] | None, sums: Totals) -> Sequence[float | None]:
    resampled = bootstrap(sums)
    return sums.clusters, *((*interval, *resampled) if interval and resampled else [None] * 4)


def _save(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Path:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, [*_CELL, *columns, *_ENDS], rows)
    return path


def _manifests(session: Session, folder: Path) -> Iterator[Path]:
    """One scenario may have been played with two budgets, so a name has the hash's start too."""
    for row in session.rows("SELECT DISTINCT data::VARCHAR AS text FROM cases ORDER BY 1"):
        manifest = json.loads(row["text"])
        path = folder / f"{safe_name(manifest['scenario_id'] + '-' + manifest['content_hash'][:8])}.json"
        write_text(path, json_text(manifest) + "\n")
        yield path
