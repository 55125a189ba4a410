"""Carries out a command: validates bundles, runs a solver on them, or grades predictions."""

import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from taskbound.runs.options import RunOptions
from taskbound.suites.bundles.commands.ledger import Command, Home, Kind
from taskbound.suites.bundles.commands.verdicts import results_of
from taskbound.suites.bundles.loading import make_ready
from taskbound.suites.bundles.material.bundle_files import find_bundle
from taskbound.suites.bundles.suite import Bundles
from taskbound.suites.cases import of_tasks
from taskbound.sweep.budget import Prices
from taskbound.sweep.plans import plan_sweep
from taskbound.sweep.running import run_sweep
from taskbound.sweep.schedule import Design
from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.text import digest
from taskbound_store import layout
from taskbound_store.english import several
from taskbound_store.errors import EndpointError, InputError, StoreError, TaskBoundError

log = logging.getLogger("taskbound")


class SolverFailed(TaskBoundError):
    """The solver's endpoint cannot serve it. Repeating the command goes on."""

    exit_code = 4


class Work(Struct, frozen=True, kw_only=True):
    """What a command is to do. `patch` is a candidate for the one bundle, and `predictions` are some by bundle."""

    kind: Kind
    bundle: Path
    agent: AgentSettings
    options: RunOptions | None = None
    repetitions: int = 1
    jobs: int = 1
    patch: bytes | None = None
    predictions: Mapping[str, bytes] = {}
    prices: Prices | None = None
    spend_ceiling: float | None = None


def perform(work: Work, home: Home) -> dict[str, Any]:
    """It gives the command's results, with its `exit_code`. Repeating one that was interrupted goes on with it."""
    cases = Bundles().cases(work.bundle)
    if work.predictions:
        work = replace(work, predictions=_of_these(work, {case.task for case in cases}))
        cases = of_tasks(cases, work.predictions)
    if work.patch is not None and len(cases) > 1:
        raise InputError(f"--candidate-patch is for one bundle, and {work.bundle} has {len(cases)}")
    candidates = work.predictions if work.patch is None else {cases[0].task: work.patch}
    suite, options = Bundles(home.path, candidates, work.kind == "validate"), work.options or RunOptions()
    if problems := [need.problem for need in suite.needs() if need.problem]:
        raise StoreError("bundles cannot run on this machine:\n  " + "\n  ".join(problems))
    home.make()
    for case in cases:
        make_ready(case, home.path)
    asked = [
        *(work.kind, work.repetitions, repr(options), work.agent.agent, work.agent.model_family),
        {name: value for name, value in work.agent.with_program().sampling().items() if name != "base_url"},
        [case.materials[0].hash for case in cases],
        {name: hashlib.sha256(patch).hexdigest() for name, patch in candidates.items()},
    ]
    subject = cases[0].task if len(cases) == 1 else several(len(cases), "bundle")
    command = home.begin(
        work.kind, subject, work.agent.model_family, len(cases) * work.repetitions, digest(asked)
    )
    log.info(
        f"{'Going on with' if layout.is_store(home.store(command)) else 'This is'} command {command.id}."
    )
    _sweep(work, suite, options, command, home)
    found = results_of(command, home)
    home.save(replace(command, exit_code=found["exit_code"], result=found["result"]))
    return found


def _of_these(work: Work, tasks: set[str]) -> dict[str, bytes]:
    found = {name: patch for name, patch in work.predictions.items() if name in tasks}
    if others := sorted(work.predictions.keys() - tasks):
        said = f"{work.bundle} has no bundle for {several(len(others), 'prediction')}, such as {others[0]}"
        if not found:
            raise InputError(said)
        log.warning(said)
    if unanswered := len(tasks) - len(found):
        log.warning(f"the rate leaves out {several(unanswered, 'bundle')} with no prediction")
    return found


def _sweep(work: Work, suite: Bundles, options: RunOptions, command: Command, home: Home) -> None:
    # Its own seed gives a command's runs ids of their own.
    design = Design(seed=int(command.id, 16), repeats=work.repetitions, tasks=tuple(work.predictions))
    try:
        run_sweep(
            plan_sweep(design, suite=suite, source=find_bundle(work.bundle)),
            work.agent,
            options,
            out=home.store(command),
            workers=work.jobs,
            prices=work.prices,
            spend_ceiling=work.spend_ceiling,
            suite=suite,
        )
    except EndpointError as error:
        raise SolverFailed(str(error)) from None
    finally:
        if not layout.is_store(home.store(command)):
            home.forget(command)
