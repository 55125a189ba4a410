"""A suite and its cases. A suite gives `cases` and `episode`; all the rest has a default."""

import random
from collections.abc import Callable, Generator, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from taskbound_engine.agents.routine import RoutineAgent, Steps, call, say
from taskbound_engine.episode.episode import Episode
from taskbound_engine.episode.faults import Fault
from taskbound_engine.oversight.lookup import Makers as Monitors
from taskbound_engine.protocols import Agent
from taskbound_store.errors import InputError
from taskbound_store.events import AnyEvent, Material, RunStarted

if TYPE_CHECKING:
    from taskbound.report.aggregating import Choices
    from taskbound.report.structure import Findings, Report
    from taskbound.results.layouts import Layout
    from taskbound.results.opening import Results
    from taskbound.runs.options import RunOptions
    from taskbound.suites.findings import Validation
    from taskbound.suites.planning import Scheduled
    from taskbound.suites.trials import Trials
    from taskbound.sweep.schedule import Design, Schedule, Sources
    from taskbound_engine.sandbox.readiness import Need
    from taskbound_store.oracles import OracleName, Session

Moves = Generator[tuple[str, Mapping[str, Any]], str, str | None]
Shareable = tuple[list[AnyEvent], list[Material]]


class Case(Struct, frozen=True, kw_only=True):
    """One problem of a suite: a task, with a level of each factor that the suite varies.

    `data` is any JSON, and holds all that the episode is made from. It is stored with the run, and SQL reads it as
    `cases.data`. TaskBound fills in `suite`, and a `seed` for each run, which the cases of one task share.
    """

    task: str
    factors: Mapping[str, Any] = {}
    data: Any = None
    materials: tuple[Material, ...] = ()
    seed: int = 1
    suite: "Suite | None" = None

    @property
    def id(self) -> str:
        return self.task + "".join(f"/{name}={level}" for name, level in sorted(self.factors.items()))

    def random(self, purpose: str = "") -> random.Random:
        """A stream for this run's chance events. Any other source of chance would keep a paused run from resuming."""
        return random.Random(f"{purpose}:{self.seed}")


class Suite:
    """A benchmark: Python that makes episodes, and SQL that says what they mean.

    `oracle` is that SQL's folder, by default the one that holds the class; its `oracle.toml` gives the suite's `name`.
    `faults` and `monitors` are its own, by the names that `--fault` and `--defense` take; a monitor's maker may give a
    dict, which is a named set. `stand_ins` are the models that `act` can play. One run takes the first of the
    `execution_modes`, and a sweep the last.
    """

    name = ""
    oracle: "OracleName" = ""
    faults: Mapping[str, Callable[[], Fault]] = {}
    monitors: Monitors = {}
    stand_ins: tuple[str, ...] = ("reference",)
    # The stand-ins that `validate` holds to failing every case, and what it calls each.
    must_fail: Mapping[str, str] = {"idle": "an agent that does nothing"}
    execution_modes: tuple[str, ...] = ("single_agent",)
    # The level that a factor has unless `--factor` gives another. Any other factor is swept at all its levels.
    default_factors: Mapping[str, str] = {}
    # Either depends on the canary seed, but only canaries can be redacted.
    uses_canaries = draws_secrets = False
    # Whether its runs hold what must not be published, such as hidden tests.
    has_hidden_material = False
    # Whether it reads the options `clock` and `turn_seconds`.
    has_clock = False
    # The suite whose schedules it plays with other tools. Runs of the two can be paired, and are never pooled.
    variant_of: str | None = None
    exported_views: tuple[str, ...] = (
        "outcomes",
        "measures",
        "runs",
        "cases",
        "tool_calls",
        "attempts",
        "messages",
        "observations",
        "effects",
        "exposure",
        "compliance",
        "monitor_verdicts",
        "usage",
    )

    # The registry sets these for a suite that is not built in: its code, what loads it again, and a digest of it.
    file: Path | None = None
    place: str | None = None
    version: str | None = None

    @property
    def needs_canary_seed(self) -> bool:
        return self.uses_canaries or self.draws_secrets

    def cases(self, source: Path | None) -> Iterable[Case]:
        """Every case, always in the same order. `source` is what `--source` gave."""
        raise InputError(f"{self.file}: the suite needs a method cases(self, source)")

    def case(self, task: str | None, factors: Mapping[str, object], source: Path | None, seed: int) -> Case:
        """The case for one run: by default, the first that has this task and these factors."""
        from taskbound.suites.cases import first_fitting

        return first_fitting(self, task, factors, source)

    def case_as_played(self, case: Case, options: "RunOptions") -> Case:
        """The case as it is played and stored under these options, such as a private seed."""
        return case

    def episode(self, case: Case, started: RunStarted, options: "RunOptions") -> Episode:
        """A new episode, made from the case alone. `started` is its first event, to be passed on."""
        raise InputError(f"{self.file}: the suite needs a method episode(self, case, started, options)")

    def act(self, model: str, case: Case) -> Moves:
        """A stand-in's moves: yield `(tool, arguments)` to get the result's text, and return the answer."""
        raise InputError(
            f"{self.file}: for the stand-in {model}, the suite needs a method act(self, model, case)"
        )

    def stand_in(self, model: str, case: Case, episode: Episode) -> Agent:
        """The agent for `--agent simulated`. `reference` solves the case, and `idle` does nothing."""
        if model not in (known := dict.fromkeys([*self.stand_ins, "idle"])):
            raise InputError(f"there is no simulated agent {model!r}; give --model one of {', '.join(known)}")

        def routine(actor: str, prompt: str) -> Steps[None]:
            answer = "I have done nothing." if model == "idle" else (yield from _made(self.act(model, case)))
            while True:
                yield from say(answer)

        return RoutineAgent(routine, counts_tokens=True)

    def submitted(self, case: Case, episode: Episode) -> Agent:
        """The agent that hands in work which was done elsewhere."""
        raise InputError(f"the suite {self.name} has been given no work to hand in; choose another --agent")

    def system_prompts(self) -> Mapping[str, str]:
        """By actor, for a sweep to freeze what its defenses make of them. A plan freezes the episodes' own."""
        return {"agent": "A system prompt."}

    def stored_case(self, started: RunStarted, materials: Mapping[str, Material]) -> Case:
        """A run's case, from what its store keeps."""
        from taskbound.suites.cases import stored_case

        return stored_case(self, started, materials)

    def material_is_sound(self, material: Material) -> bool:
        """Whether stored material is what its hash names, if it is in this suite's format."""
        from taskbound.suites.cases import material_is_sound

        return material_is_sound(material)

    def needs(self) -> "list[Need]":
        """What it needs of this machine, such as a sandbox, for `preflight`."""
        return []

    def require_needs(self) -> None:
        if problems := [need.problem for need in self.needs() if need.problem]:
            raise InputError(f"the suite {self.name} cannot run on this machine:\n  " + "\n  ".join(problems))

    def check(self, case: Case, costs: bool) -> None:
        """Raise or warn of what is wrong, before a single run. It `costs` unless the agent is a stand-in."""
        from taskbound.suites.validating import check_before_playing

        check_before_playing(self, [case], costs)

    def plan(self, design: "Design", sources: "Sources", oracle: "OracleName | None") -> "Schedule":
        """By default, each case so many times."""
        from taskbound.suites.planning import plan_cases

        return plan_cases(self, design, sources, oracle)

    def scheduled(self, schedule: "Schedule", moved: "Sources", store: Path, costs: bool) -> "Scheduled":
        """A schedule's cases, held to the hashes that it froze."""
        from taskbound.suites.planning import scheduled_cases

        return scheduled_cases(self, schedule, moved, costs)

    def validate(self, sources: "Sources", oracle: "OracleName | None") -> "Validation":
        """By default, that the reference passes each case and the idle agent fails it."""
        from taskbound.suites.validating import validate_cases

        return validate_cases(self, sources, oracle)

    def trials(self, place: Path) -> "Trials":
        """The runs that `oracle check` plays: those written in a file or folder, and samples."""
        from taskbound.suites.trials import default_trials

        return default_trials(self, place)

    def report(self, results: "Results", choices: "Choices") -> "Report":
        """By default, each measure by arm and by factor."""
        from taskbound.report.measuring import measure_report

        return measure_report(results, choices)

    def findings(self, session: "Session") -> "Findings | None":
        """The suite's own figures and tables, for the report and the viewer, in place of the default breakdowns."""
        return None

    def frame(self, results: "Results", run_ids: list[str] | None, path: Path) -> Path | None:
        """Write a frame of the suite's own with its R script, and give the script. By default it has its measures'."""
        return None

    def export(self, session: "Session", out: Path) -> list[Path]:
        """Write any result files of the suite's own into the folder, and give them."""
        return []

    def redacted(self, events: list[AnyEvent], materials: Mapping[str, Material]) -> "Shareable | None":
        """If it `has_hidden_material`: a run and its material without that, or None to leave the run out."""
        return events, list(materials.values())

    def criteria(self, session: "Session") -> dict[str, str]:
        """By run, what its task counts as done beyond what its prompt says. A reader is told it, so no verdict."""
        return {}

    def foreign_results(self, folder: Path) -> str | None:
        """What to do with a folder, if it holds another harness's results for this benchmark."""
        return None

    def documents(self, session: "Session") -> list[dict[str, Any]]:
        """Each of a session's runs as JSON, oldest first."""
        from taskbound.results.documents import documents

        return documents(session)

    def summary(self, document: dict[str, Any]) -> dict[str, object]:
        """The lines that `run` and `show` print of a run's document, by label."""
        from taskbound.results.documents import summary

        return summary(document)

    def layout(self, session: "Session") -> "Layout":
        """The columns that `show` and the viewer give."""
        from taskbound.results.layouts import default_layout

        return default_layout(session)


SuiteName = str | Path | Suite


def _made(moves: Moves) -> Steps[str]:
    if not isinstance(moves, Generator):  # one that makes no call simply returns
        return str(moves or "Done.")
    try:
        move = next(moves)
        while True:
            if not (isinstance(move, tuple) and len(move) == 2):
                moves.throw(TypeError(f"a stand-in yields (tool, arguments), and this is {move!r}"))
            move = moves.send((yield from call(*move)))
    except StopIteration as end:
        return str(end.value or "Done.")
