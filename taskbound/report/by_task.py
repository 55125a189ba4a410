"""Figures and tables that suites of separate tasks share. Their oracles give the view `settings`, of who played how."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from taskbound.analysis.clustered import Totals, rate
from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.report.structure import Figure, Panel, Point, Table
from taskbound.report.tallying import Key, totals
from taskbound.report.wording import FEW_TASKS
from taskbound_store.english import several
from taskbound_store.oracles import Session

VALUES = "(FROM measures INNER JOIN settings USING (run_id))"

_REPEATS_SHOWN = (1, 2, 3, 5, 10, 20, 50, 100)
_SIZES = """
SELECT setting, count(DISTINCT settings.task) AS tasks, count(*) AS runs, count_if(NOT analysed) AS lost,
    count_if(success AND analysed) AS successes, count_if(inconclusive = 'max_tokens') AS cut
FROM outcomes INNER JOIN settings USING (run_id) GROUP BY setting ORDER BY setting
"""


def rates(
    session: Session, measures: Iterable[str], keys: list[str], rows: str = VALUES
) -> dict[Key, list[Estimate]]:
    """Each measure for each value of the keys, with an interval over tasks."""
    ratios = (f"CASE WHEN measure = '{name}' THEN value END" for name in measures)
    return {
        key: list(map(rate, sums)) for key, sums in totals(session, rows, keys, *ratios, over="task").items()
    }


def headline(title: str, note: str, panels: Mapping[str, str], found: Mapping[Key, list[Estimate]]) -> Figure:
    """`panels` has each one's title and meaning. The page opens with this figure's numbers."""
    return Figure(
        kind="rates",
        title=title,
        note=note,
        panels=[
            Panel(
                title=name,
                note=meaning,
                points=[Point(label=key[0], x=values[at]) for key, values in found.items()],
            )
            for at, (name, meaning) in enumerate(panels.items())
        ],
    )


def task_map(
    session: Session, title: str, label: str = "task", order: str = "0", rows: str = VALUES
) -> Figure:
    """`label` and `order` are SQL."""
    points = defaultdict(list)
    found = totals(
        session,
        f"(FROM {rows} WHERE measure = 'success')",
        [order, label, "setting"],
        "value",
        over="cluster",
    )
    for (_, name, setting), (sums,) in found.items():
        points[setting].append(Point(label=name, x=wilson(int(sums.sums.sum()), int(sums.counts.sum()))))
    return Figure(
        kind="map",
        title=title,
        note="The runs that succeeded, of those made; darker is more. Each count's interval is in the report's JSON.",
        panels=[Panel(title=setting, points=own) for setting, own in sorted(points.items())],
    )


def repeats(session: Session) -> Table:
    """Only a k that every task reached, or the rates at two values of k would be of different tasks."""
    rows = f"""(
        FROM (SELECT *, min(runs) OVER (PARTITION BY setting) AS least FROM repeat_rates)
        WHERE k <= least AND (k IN {_REPEATS_SHOWN} OR k = least)
    )"""

    def over_tasks(sums: Totals) -> Estimate:
        return replace(rate(sums), numerator=None, denominator=None)

    # A task's runs tell at least as much as so many separate groups of k.
    ratios = (f"{name} * (least // k) / least // k" for name in ("pass_at_k", "pass_hat_k"))
    found = totals(session, rows, ["setting", "k"], *ratios, over="task")
    return Table(
        title="Repeats",
        note="pass@k is the chance that at least one of k runs of a task succeeds, and pass^k that all k do.",
        columns={"Agent": "", "k": "", "Tasks": "", "pass@k": "rate", "pass^k": "rate"},
        rows=[
            [setting, str(k), str(sums[0].clusters), *map(over_tasks, sums)]
            for (setting, k), sums in found.items()
        ],
    )


def cautions(session: Session) -> tuple[list[str], list[str]]:
    """Warnings of runs that have no verdict or were cut short, and the limit that few tasks set."""
    warnings, sizes = [], session.rows(_SIZES)
    for size in sizes:
        setting, runs, lost = size["setting"], size["runs"], size["lost"]
        if lost:
            warnings.append(
                f"{setting}: {lost} of {several(runs, 'run')} left out, with no verdict. Had they gone either way, its "
                f"success would be {size['successes'] / runs:.0%} to {(size['successes'] + lost) / runs:.0%}."
            )
        if size["cut"]:
            warnings.append(
                f"{setting}: {several(size['cut'], 'run')} stopped at --max-tokens, which lowers its success."
            )
    fewest = min((size["tasks"] for size in sizes), default=FEW_TASKS)
    limit = (
        f"With {several(fewest, 'task')}, an interval over tasks is wide. More repeats will not narrow it."
    )
    return warnings, [limit] * (fewest < FEW_TASKS)
