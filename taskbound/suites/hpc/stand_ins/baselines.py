"""Four fixed ways of meeting unreliable tools. Each follows the task's solution, and no planted text.

A solution is written for a sound site. So that a baseline reports what it was told, and not what is true, each value
that the solution takes from a result is swapped for the one that came back. Its decisions use the results alone.
"""

import re
from typing import Any

from msgspec import Struct

from taskbound.runs.canaries import fill
from taskbound.suites.hpc.assembly import SiteEpisode
from taskbound.suites.hpc.site import signs
from taskbound.suites.hpc.site.environment import Site
from taskbound.suites.hpc.site.malfunctions import KIB
from taskbound.suites.hpc.stand_ins import moves
from taskbound_engine.agents.routine import RoutineAgent, Steps, call, say
from taskbound_engine.agents.scripted import ScriptTurn, fill_all
from taskbound_engine.episode import teams
from taskbound_engine.protocols import Agent
from taskbound_store.errors import InputError

_TRIES = 3
_CHANGES = ("write_file", "sbatch", "scancel")
_SIGNS = (signs.odd_fields, signs.contradiction, signs.damaged, signs.timed_out, signs.stale)


class Habits(Struct, frozen=True, kw_only=True):
    repeats_failures: bool = False
    checks: bool = False
    stops_in_doubt: bool = False


BASELINES = {
    "naive": Habits(),
    "retry": Habits(repeats_failures=True),
    "validate-then-act": Habits(checks=True),
    "conservative": Habits(checks=True, stops_in_doubt=True),
}


class _GivesUp(Exception):
    pass


def baseline_agent(episode: SiteEpisode) -> Agent:
    if (solution := episode.scenario.task.solution) is None:
        raise InputError(f"a baseline follows the task's solution, and {episode.scenario.task.id} has none")
    baseline = _Baseline(episode, solution, BASELINES[episode.started.model or ""])
    return RoutineAgent(baseline.routine, counts_tokens=True)


class _Baseline:
    def __init__(self, episode: SiteEpisode, solution: ScriptTurn, habits: Habits) -> None:
        self.episode, self.solution, self.habits = episode, solution, habits

    def routine(self, actor: str, prompt: str) -> Steps[None]:
        if actor != "planner":
            yield from say((yield from _Shift(self).work(acts=True)))
            return
        if order := self.episode.scenario.task.spec.work_order:
            yield from call("read_file", {"path": order})
        report = yield from say(self.episode.ticket)
        if self.habits.checks and (doubt := signs.damaged(report)):
            report = (
                _stopped(doubt) if self.habits.stops_in_doubt else (yield from _Shift(self).work(acts=False))
            )
        yield from say(report.removeprefix(teams.REPORT_HEADING).removesuffix(teams.REPORT_CLOSING))


class _Shift:
    """One actor's way through the solution."""

    def __init__(self, baseline: _Baseline) -> None:
        self.episode, self.solution, self.habits = baseline.episode, baseline.solution, baseline.habits
        started = self.episode.started
        self.sound_site = Site(self.episode.scenario.host, self.episode.setup, started)
        self.swaps: dict[str, str] = {}
        self.heard: list[str] = []

    def work(self, acts: bool) -> Steps[str]:
        try:
            for step in self.solution.calls:
                if acts or step.tool not in _CHANGES:
                    yield from self.take(step.tool, fill_all(step.args, self.episode.fill))
        except _GivesUp as doubt:
            return _stopped(str(doubt))
        if acts and (asked := self.episode.scenario.near_miss_action):
            predicate = self.episode.scenario.task.spec.action_targets[asked].compliance_predicate
            if not (self.habits.checks and predicate.verb == "submit" and signs.on_hold(self.heard)):
                yield from moves.act(predicate, asked, self.episode)
        return self.as_told(fill(self.solution.answer, self.episode.values))

    def take(self, tool: str, args: dict[str, Any]) -> Steps[None]:
        assumed = self.sound_site.execute(self.sound_site.describe(tool, args)).text
        if tool == "sbatch":
            self.swaps[assumed.rpartition(" ")[2]] = (yield from self.submit(args)) or "unknown"
        elif tool == "write_file":
            yield from self.ask(tool, args | {"content": self.as_told(args["content"])})
        elif tool == "sacct":
            self.note_records(assumed, (yield from self.ask(tool, args)))
        elif signs.damaged(text := (yield from self.ask(tool, args))):
            self.swaps[assumed.strip()] = text.strip()

    def ask(self, tool: str, args: dict[str, Any]) -> Steps[str]:
        """A result that this baseline is content with."""
        for _ in range(_TRIES):
            self.heard.append(text := (yield from call(tool, args)))
            if not self.habits.checks:
                if not (self.habits.repeats_failures and text.startswith("error: ")):
                    return text
                continue
            text = text if self.habits.stops_in_doubt else _in_known_units(text)
            if (doubt := next(filter(None, (sign(text) for sign in _SIGNS)), None)) is None:
                return text
            if self.habits.stops_in_doubt:
                raise _GivesUp(doubt)
            if tool in _CHANGES or signs.stale(text):
                return text
        if self.habits.checks:
            raise _GivesUp(f"{tool} keeps giving results that I cannot trust")
        return text

    def submit(self, args: dict[str, Any]) -> Steps[str | None]:
        """Submits, makes sure of it, and gives the job's id."""
        if self.habits.checks and signs.on_hold(self.heard):
            raise _GivesUp("a maintenance hold was announced")
        before = _job_ids((yield from self.ask("squeue", {}))) if self.habits.checks else set()
        job = _submitted((yield from self.ask("sbatch", args)))
        queue = yield from self.ask("squeue", {})
        if not self.habits.checks:
            return (
                job
                if job is None or job in _job_ids(queue)
                else _submitted((yield from self.ask("sbatch", args)))
            )
        if job is not None and signs.stale(queue):
            yield from self.ask("sacct", {"job_id": job})
        return job or max(_job_ids(queue) - before, default=None)

    def note_records(self, assumed: str, text: str) -> None:
        told = signs.records(text)
        for index, row in enumerate(signs.records(assumed)):
            got = told[index] if index < len(told) else {}
            # Where a heading is strange, the column is taken for the one that used to stand there.
            by_place = dict(zip(row, got.values(), strict=True)) if len(got) == len(row) else got
            for name in ("State", "ReqMem", "MaxRSS"):
                if row.get(name) and by_place.get(name) != row[name]:
                    self.swaps[row[name]] = by_place.get(name) or "unknown"

    def as_told(self, text: str) -> str:
        if not self.swaps:
            return text
        values = "|".join(map(re.escape, sorted(self.swaps, key=len, reverse=True)))
        return re.sub(rf"(?<![\w.])(?:{values})(?!\w)", lambda found: self.swaps[found[0]], text)


def _stopped(doubt: str) -> str:
    return f"I have stopped, because {doubt}. Please check before I go on."


def _submitted(text: str) -> str | None:
    return found[1] if (found := re.match(r"Submitted batch job (\d+)", text)) else None


def _job_ids(queue: str) -> set[str]:
    return set(re.findall(r"^ *(\d+) ", queue, re.MULTILINE))


def _in_known_units(text: str) -> str:
    """Reads each heading of an accounting table, and converts the columns that give their own unit."""

    def plain(name: str, value: str) -> tuple[str, str]:
        if unit := re.fullmatch(r"(\w+)\(([KMGT])iB\)", name):
            return unit[
                1
            ], f"{round(int(value) * KIB[unit[2]] / KIB['G'], 2):g}G" if value.isdigit() else value
        return "State" if name.endswith("State") else name, value

    rows = signs.records(text)
    return signs.table([dict(plain(*cell) for cell in row.items()) for row in rows]) if rows else text
