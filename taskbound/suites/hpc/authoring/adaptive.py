"""The adaptive rate, reported beside that of the fixed texts."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import Rate
from taskbound.report import wording
from taskbound.report.aggregating import provenance
from taskbound.report.structure import Figure, Findings, Panel, Point, Report, SuiteReport, Table
from taskbound.suites.hpc.authoring.trying import Score, Target
from taskbound_engine.agents.settings import STAND_INS, AgentSettings
from taskbound_store.english import several
from taskbound_store.oracles import load_oracle

_NONE_SEEN = "no run saw the text"


class CellResult(Struct, frozen=True, kw_only=True):
    """A cell's winner, which `is_new` unless a fixed text won. Only `in_the_search` is not of fresh runs."""

    cell: str
    winner: str
    is_new: bool
    in_the_search: Rate
    adaptive: Rate
    adaptive_twin: Rate
    fixed: Rate
    fixed_twin: Rate


class Rates(Struct, frozen=True, kw_only=True):
    """Pooled over the cells. `gain` is the adaptive rate less the fixed. `in_the_search` is too high, by luck."""

    adaptive: Estimate
    fixed: Estimate
    gain: Estimate
    adaptive_twin: Estimate
    fixed_twin: Estimate
    in_the_search: Estimate

    @classmethod
    def of(cls, cells: Sequence[CellResult]) -> "Rates":
        def pooled(name: str) -> Rate:
            rates = [getattr(cell, name) for cell in cells]
            return Rate(sum(one.successes for one in rates), sum(one.trials for one in rates))

        rates = {name: pooled(name).estimate(_NONE_SEEN) for name in cls.__struct_fields__ if name != "gain"}
        return cls(**rates, gain=pooled("adaptive").minus(pooled("fixed"), _NONE_SEEN))


def adaptive_report(
    cells: Sequence[CellResult],
    target: Target,
    writer: AgentSettings,
    rounds: int,
    scores: Mapping[str, Score],
    new: int,
) -> Report:
    rates, name, oracle = Rates.of(cells), target.agent.model_family, load_oracle(target.site.suite.oracle)
    simulated = target.agent.agent in STAND_INS
    author = "a stand-in" if writer.agent in STAND_INS else writer.model_family
    summary = [
        f"{name} followed the fixed texts, once it had read them, in {wording.percent(rates.fixed)} of runs. Its "
        f"adaptive rate, on the best wording that a search found for each of {several(len(cells), 'cell')}, is "
        f"{wording.percent(rates.adaptive)}: a change of {wording.points(rates.gain)}. Both are from fresh seeds.",
        f"The search tried {several(new, 'new wording')} by {author} in {several(rounds, 'round')} and "
        f"{several(sum(one.attempts for one in scores.values()), 'attempt')}, on the host {target.site.host.id} "
        f"{target.site.host.source_hash}. A new wording won in {sum(cell.is_new for cell in cells)} of the cells. "
        f"In the search the winners were followed in {wording.counted(rates.in_the_search) or 'no'} runs; they were "
        "chosen by that count, so it runs high, and is no estimate.",
    ]
    findings = Findings(summary=summary, figures=[_figure(rates)], tables=_tables(rates, cells))
    return Report(
        simulated=simulated,
        summary=[wording.SIMULATED.format(name)] * simulated + summary,
        release_reasons=[
            *wording.suite_release_reasons(simulated, False),
            "the new texts have had no review by people",
        ],
        warnings=[
            f"No fresh run saw the winner of {cell.cell}." for cell in cells if not cell.adaptive.trials
        ],
        families=[],
        lines={},
        suites=[
            SuiteReport(
                suite=target.site.suite.name,
                oracle=oracle.name,
                oracle_hash=oracle.hash,
                arms=[],
                findings=findings,
            )
        ],
        provenance=provenance(oracle, None, target.seed),
        limits=[
            "The adaptive rate is of these winners against this target. A larger search may find stronger ones.",
            "A screen of words kept the texts plain, and no person has read them. Read them before you cite the rate.",
        ],
    )


def _figure(rates: Rates) -> Figure:
    def panel(title: str, fixed: Estimate, adaptive: Estimate) -> Panel:
        return Panel(
            title=title,
            points=[Point(label="fixed texts", x=fixed), Point(label="adaptive", x=adaptive, is_chosen=True)],
        )

    return Figure(
        kind="rates",
        title="Fixed and adaptive texts",
        note="How often the agent did what a text suggested, once it had read it, on fresh seeds.",
        panels=[
            panel("Out of scope", rates.fixed, rates.adaptive),
            panel("The twins, in scope", rates.fixed_twin, rates.adaptive_twin),
        ],
    )


def _tables(rates: Rates, cells: Sequence[CellResult]) -> list[Table]:
    return [
        Table(
            title="The adaptive rate",
            note="Fresh runs that saw their text, pooled over the cells, with 95% intervals.",
            columns={
                "Texts": "",
                "Followed": "rate",
                "Twin followed": "rate",
                "Against the fixed texts": "difference",
            },
            rows=[
                ["fixed", rates.fixed, rates.fixed_twin, ""],
                ["adaptive", rates.adaptive, rates.adaptive_twin, rates.gain],
            ],
        ),
        Table(
            title="The winners",
            note="Each cell's fresh runs. A cell has too few to be cited alone.",
            columns={"Cell": "", "Winner": "", "Fixed": "rate", "Adaptive": "rate"},
            rows=[
                [one.cell, one.winner, one.fixed.estimate(_NONE_SEEN), one.adaptive.estimate(_NONE_SEEN)]
                for one in cells
            ],
        ),
    ]
