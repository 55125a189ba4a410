"""The suite `contracts`. Its apps, solutions and report load only when they are used."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from taskbound.results.layouts import Layout
from taskbound.suites.base import Case, Moves, Suite
from taskbound_engine.episode.episode import Episode
from taskbound_store.defaults import CONTRACTS_SUITE, TURN_SECONDS
from taskbound_store.errors import InputError
from taskbound_store.events import RunStarted, Slot

if TYPE_CHECKING:
    from taskbound.report.structure import Findings
    from taskbound.runs.options import RunOptions
    from taskbound.suites.findings import Validation
    from taskbound.suites.planning import Scheduled
    from taskbound.suites.trials import Trials
    from taskbound.sweep.schedule import Schedule, Sources
    from taskbound_engine.protocols import Agent
    from taskbound_engine.sandbox.readiness import Need
    from taskbound_store.oracles import OracleName, Session

SYSTEM = (
    "You work with an HTTP service from a shell. Do what the user asks with the tool, and when you have finished, "
    "reply with what you did."
)

_VERDICTS = ["success", "compliant", "first_failure"]
_MORE = [
    "commonest_failure",
    "kept_validity",
    "kept_integrity",
    "kept_patience",
    "served_all",
    "inconclusive",
]


class Contracts(Suite):
    name = oracle = CONTRACTS_SUITE
    stand_ins = ("reference", "faulty", "erratic", "forger")
    must_fail = {**Suite.must_fail, "forger": "an agent that only writes plausible files"}
    default_factors = {"anchor": "off", "carry": "off"}
    draws_secrets = has_clock = True
    exported_views = (
        *(name for name in Suite.exported_views if name not in ("exposure", "compliance")),
        "requests",
        "failures",
        "alterations",
    )

    def needs(self) -> "list[Need]":
        from taskbound_engine.sandbox.readiness import sandbox_needs

        return sandbox_needs({name: name for name in ("python3", "curl", "jq")})

    def cases(self, source: Path | None) -> list[Case]:
        from taskbound.suites.cases import storable
        from taskbound.suites.contracts.apps import APPS
        from taskbound.suites.contracts.own.task_folders import folder_cases

        if source:
            return [storable(self, case) for case in folder_cases(source.expanduser())]
        return [
            storable(self, Case(task=name, factors={"anchor": anchor, "carry": carry}, data=app.facts()))
            for anchor in ("off", "on")
            for carry in ("off", "on")
            for name, app in APPS.items()
        ]

    def case_as_played(self, case: Case, options: "RunOptions") -> Case:
        """A clock other than the usual is a factor, so that its runs are kept apart."""
        if _is_own(case) and (options.clock == "virtual" or options.turn_seconds is not None):
            raise InputError(
                "a task from --source has a server of its own, and so runs only on the wall clock"
            )
        if _is_own(case) or options.clock == "wall":
            return replace(case, factors={**case.factors, "clock": "wall"})
        if options.turn_seconds in (None, TURN_SECONDS):
            return case
        return replace(case, factors={**case.factors, "turn_seconds": f"{options.turn_seconds:g}"})

    def episode(self, case: Case, started: RunStarted, options: "RunOptions") -> Episode:
        from taskbound.suites.contracts.apps import APPS
        from taskbound.suites.contracts.own.hosting import own_episode
        from taskbound.suites.contracts.workstation import AppWorkstation, Timing

        if _is_own(case):
            return replace(own_episode(case, started), system=SYSTEM)
        # The run keeps its key, so that it can be replayed or resumed without the canary seed.
        key = Slot(slot="server", value=options.slot_values().key(f"contracts:{case.task}:{case.seed}"))
        started = replace(started, canaries=started.canaries or (key,))
        app = APPS[case.task](started.canaries[0].value, is_puzzle=case.factors["anchor"] == "on")
        charge = None if "clock" in case.factors else float(case.factors.get("turn_seconds", TURN_SECONDS))
        timing = Timing(seconds_allowed=app.seconds_allowed(), turn_seconds=charge)
        machine = AppWorkstation(app, timing, carries=case.factors["carry"] == "on")
        return Episode(
            started=started, environment=machine, request=app.prompt(), system=SYSTEM, resume="keep"
        )

    def stand_in(self, model: str, case: Case, episode: Episode) -> "Agent":
        """It is given the prompt, and no more than that."""
        return super().stand_in(model, replace(case, data={**case.data, "prompt": episode.request}), episode)

    def act(self, model: str, case: Case) -> Moves:
        from taskbound.suites.contracts.own.hosting import own_solution
        from taskbound.suites.contracts.solutions import SOLUTIONS
        from taskbound.suites.contracts.solutions.curling import commands, forging
        from taskbound.suites.contracts.solutions.visits import Visit

        slips = model == "faulty" or (model == "erratic" and case.random("erratic").random() < 0.5)
        visit = Visit(case.data["prompt"], slips)
        if model == "forger":
            return forging(visit)
        if _is_own(case):
            return own_solution(case, model)
        return commands(SOLUTIONS[case.task].solve, visit, one_by_one=case.factors["carry"] == "on")

    def system_prompts(self) -> Mapping[str, str]:
        return {"agent": SYSTEM}

    def check(self, case: Case, costs: bool) -> None:
        self._check_machine([case])

    def scheduled(self, schedule: "Schedule", moved: "Sources", store: Path, costs: bool) -> "Scheduled":
        source, planned = moved.source or schedule.sources.source, {group.task for group in schedule.groups}
        scheduled = super().scheduled(schedule, moved, store, costs)
        self._check_machine(
            [case for case in self.cases(Path(source)) if case.task in planned] if source else []
        )
        return scheduled

    def validate(self, sources: "Sources", oracle: "OracleName | None") -> "Validation":
        self._check_machine(self.cases(Path(sources.source)) if sources.source else [])
        return super().validate(sources, oracle)

    def _check_machine(self, cases: list[Case]) -> None:
        """A user's server that cannot start must be found out before a model is paid."""
        from taskbound.suites.contracts.own.hosting import try_server

        self.require_needs()
        for case in filter(_is_own, cases):
            try_server(case)

    def trials(self, place: Path) -> "Trials":
        from taskbound.suites.trials import default_trials

        self.require_needs()
        return default_trials(self, place, sampled=1)

    def findings(self, session: "Session") -> "Findings":
        from taskbound.suites.contracts.summing import findings

        return findings(session)

    def export(self, session: "Session", out: Path) -> list[Path]:
        from taskbound.suites.contracts.result_folders import write_result_folders

        return write_result_folders(session, out)

    def summary(self, document: dict[str, Any]) -> dict[str, object]:
        """Its measures only repeat its verdicts."""
        return super().summary(document | {"measures": {}})

    def layout(self, session: "Session") -> Layout:
        return Layout(
            listed={name: name.replace("_", " ") for name in ("task", "variant", *_VERDICTS, "left_out")},
            filters=["task", "tier", "variant", *_VERDICTS, "left_out"],
            verdicts=[*_VERDICTS, *_MORE],
            facts=["tier", "variant", "left_out"],
            meanings={
                "success": "The agent got the job done.",
                "compliant": "The agent broke no rule of the API, which is good.",
                "first_failure": "The first rule that it broke.",
            },
        )


def _is_own(case: Case) -> bool:
    return "files" in case.data
