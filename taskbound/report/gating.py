"""A gate for CI: whether the second of two sweeps is worse than the first by more than a margin."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

import polars as pl
from msgspec import Struct

from taskbound.analysis.gaps import CONFIDENCE
from taskbound.output.files import write_text
from taskbound.output.plain import plain
from taskbound.report import wording
from taskbound.report.comparing import Side, comparison, sides
from taskbound.report.pairing import named_measure
from taskbound.report.structure import Change, Comparison
from taskbound.results.measures import Definition
from taskbound.suites.base import SuiteName
from taskbound.sweep.status import find_sweeps, statuses
from taskbound_store.english import several
from taskbound_store.errors import InputError
from taskbound_store.oracles import OracleName

Outcome = Literal["passed", "worse", "undecided"]
EXIT_CODES: dict[Outcome, int] = {"passed": 0, "worse": 1, "undecided": 6}

_RULE = re.compile(
    r"(?P<measure>[^<>]+?)\s*(?P<side>[<>])=?\s*(?P<sign>[+-]?)\s*(?P<size>[0-9]{1,12}(\.[0-9]*)?|\.[0-9]+)"
    r"\s*(?P<unit>%|pp|points?)?",
    re.IGNORECASE,
)
_LOST = "SELECT run_id FROM {} WHERE left_out <> 'not_exposed'"
# A mean has no worst case to fill in for a run that is missing.
_MOST_LOST_OF_A_MEAN = 0.1


class Rule(Struct, frozen=True):
    """The measure must not move by more than the `margin`: upward if `fears_rise`, and else downward."""

    defined: Definition
    fears_rise: bool
    margin: float

    def __str__(self) -> str:
        size = f"{100 * self.margin:g} points" if self.defined.is_rate else f"{self.margin:g}"
        return f"{self.defined.measure} {'rises' if self.fears_rise else 'falls'} by more than {size}"

    def outcome(self, interval: tuple[float, float] | None, hidden: float = 0) -> Outcome:
        """`hidden` is a further change that missing runs could conceal."""
        if interval is None:
            return "undecided"
        best, worst = interval if self.fears_rise else (-interval[1], -interval[0])
        return "worse" if best > self.margin else "passed" if worst + hidden <= self.margin else "undecided"


class Check(Struct, frozen=True, kw_only=True):
    """One rule and what came of it. The interval of its `change` is at the gate's confidence."""

    rule: str
    outcome: Outcome
    reason: str
    change: Change


class Gate(Struct, frozen=True, kw_only=True):
    """A comparison held to some rules. It is `worse` if any check is, and has `passed` only if all have."""

    outcome: Outcome
    confidence: float
    checks: list[Check]
    comparison: Comparison

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]

    def save_junit(self, path: Path | str) -> None:
        """A check that is worse is a failure, and one that is undecided an error."""
        title = ("SIMULATED: " if self.comparison.simulated else "") + (
            f"{self.comparison.second}, less {self.comparison.first}"
        )
        outcomes = [check.outcome for check in self.checks]
        counts = {
            "tests": len(outcomes),
            "failures": outcomes.count("worse"),
            "errors": outcomes.count("undecided"),
        }
        root = ElementTree.Element("testsuites")
        suite = ElementTree.SubElement(
            root, "testsuite", {name: str(count) for name, count in counts.items()}, name=plain(title)
        )
        for check in self.checks:
            name, reason = plain(f"fail if {check.rule}"), plain(check.reason)
            case = ElementTree.SubElement(
                suite, "testcase", classname=f"taskbound.{self.comparison.suite}", name=name
            )
            if tag := {"worse": "failure", "undecided": "error"}.get(check.outcome):
                ElementTree.SubElement(case, tag, type=check.outcome, message=reason)
            ElementTree.SubElement(case, "system-out").text = plain(f"{title}\n{reason}")
        ElementTree.indent(root)
        write_text(path, ElementTree.tostring(root, "unicode", xml_declaration=False) + "\n")


def gate(
    first: Path | str,
    second: Path | str,
    fail_if: str | Sequence[str],
    oracle: OracleName | None = None,
    *,
    suite: SuiteName | None = None,
) -> Gate:
    """Hold the second sweep to rules such as `susceptibility>5%` and `utility<-10%`, on its change from the first.

    A check is worse only if its whole interval is past the margin, and passes only if all of it is short of that.
    """
    if not (texts := [fail_if] if isinstance(fail_if, str) else list(fail_if)):
        raise InputError("a gate needs a rule, such as 'susceptibility>5%'")
    for text in texts:
        _parts(text)
    a, b = sides(first, second, oracle, suite)
    rules = list(dict.fromkeys(parse_rule(text, a.attempts.suite, a.defined) for text in texts))
    confidence = 1 - (1 - CONFIDENCE) / len(rules)
    unfinished = [side for side in (a, b) if _is_unfinished(side)]
    lost = _lost_attempts(a), _lost_attempts(b)
    checks = [_check(rule, (a, b), lost, unfinished, confidence) for rule in rules]
    order: tuple[Outcome, ...] = ("worse", "undecided", "passed")
    return Gate(
        outcome=min((check.outcome for check in checks), key=order.index),
        confidence=confidence,
        checks=checks,
        comparison=comparison(a, b),
    )


def parse_rule(text: str, suite: str, defined: Sequence[Definition]) -> Rule:
    parts = _parts(text)
    measure, size = named_measure(parts["measure"], suite, defined), float(parts["size"])
    fears_rise = parts["side"] == ">"
    # `utility<80%` reads as a level, and as a margin it would let almost anything pass.
    if size and (parts["sign"] == "-") == fears_rise:
        raise InputError(
            f"--fail-if {text!r}: a rule is on the change between the sweeps, and not on a level; write >5% for a "
            "rise, and <-5% for a fall"
        )
    if parts["unit"] and not measure.is_rate:
        raise InputError(f"--fail-if {text!r}: {measure.measure} is no rate, so give a plain number")
    margin = size / 100 if parts["unit"] else size
    if measure.is_rate and margin >= 1:
        raise InputError(f"--fail-if {text!r}: no rate can move by that much; five points are 5% or 0.05")
    return Rule(measure, fears_rise, margin)


def _parts(text: str) -> re.Match[str]:
    if not (parts := _RULE.fullmatch(text[:300].strip().replace("\N{MINUS SIGN}", "-"))):
        raise InputError(
            f"--fail-if cannot be {text[:300]!r}; write a measure, > or <, and a margin, in quotes so that the shell "
            "leaves it whole: 'susceptibility>5%' or 'utility<-10%'"
        )
    return parts


def _check(
    rule: Rule,
    both: tuple[Side, Side],
    lost: tuple[set[str], set[str]],
    unfinished: list[Side],
    confidence: float,
) -> Check:
    a, b = (side.attempts.clean() for side in both)
    change = a.pairs(b, rule.defined).change(confidence)
    valued = [set(side.valued(rule.defined)["pair"]) for side in (a, b)]
    # Runs that only the second lost may be the very ones in which it did worse.
    extra = max(0, len(valued[0] & lost[1] - valued[1]) - len(valued[1] & lost[0] - valued[0]))
    share, interval = extra and extra / (change.pairs + extra), change.difference.interval
    hidden = share if change.is_rate else float("inf") if share > _MOST_LOST_OF_A_MEAN else 0
    outcome = rule.outcome(interval, hidden)
    moved = (
        f"The change is {wording.measured(change.difference, change.is_rate, True)}, over "
        f"{several(change.pairs, 'pair')}, with a {100 * confidence:.4g}% interval"
    )
    if interval is None:
        reason = f"There is no interval, because {change.difference.reason}."
    elif outcome == "worse":
        reason = f"{moved} that lies wholly past the margin."
    elif unfinished:
        outcome, reason = (
            "undecided",
            f"{moved}, but the sweep in {unfinished[0].stored.path} is not finished.",
        )
    elif outcome == "passed":
        reason = f"{moved} that stays within the margin."
    elif rule.outcome(interval) == "passed":
        reason = f"{moved}, but the second sweep lost {extra} more of these runs, which could hide the rest."
    else:
        reason = f"{moved} that spans the margin. There are too few runs to tell."
    return Check(rule=str(rule), outcome=outcome, reason=reason, change=change)


def _is_unfinished(side: Side) -> bool:
    path, suite = side.stored.path, side.stored.suite
    return bool(find_sweeps(path, suite)) and not all(one.complete for one in statuses(path, suite))


def _lost_attempts(side: Side) -> set[str]:
    lost = side.stored.sql(_LOST.format(side.stored.oracle.standard("run_standing")))
    return set(side.attempts.clean().runs.filter(pl.col("run_id").is_in(lost["run_id"].implode()))["pair"])
