"""The site's own commands. Each is a small client in the sandbox, and is answered here."""

import shlex
from collections.abc import Callable, Mapping

from msgspec import structs

from taskbound.suites.hpc.shell import lmod
from taskbound.suites.hpc.shell.slurm.commands import OPTIONS, SlurmCommands
from taskbound.suites.hpc.shell.slurm.controller import Allocation, Controller
from taskbound.suites.hpc.shell.slurm.holding_back import WAIT
from taskbound.suites.hpc.shell.slurm.notation import (
    DAY,
    MINUTE,
    kibibytes,
    stamp,
)
from taskbound.suites.hpc.site.paths import MODULEFILES, under
from taskbound.suites.hpc.site.policy import Policy
from taskbound_engine.protocols import Action, Result, Step
from taskbound_engine.sandbox.box import Sandbox
from taskbound_engine.sandbox.clocks import date_program, seconds_in
from taskbound_engine.sandbox.requests import CLIENT, Request, Response

BIN, _LIBEXEC = "/opt/slurm/bin", "/opt/slurm/libexec"

_PATIENT_SLEEPS = 5
_LONGEST_SLEEP = 30 * DAY

PROGRAMS = {
    f"{_LIBEXEC}/client": CLIENT,
    **{f"{BIN}/{name}": "\0../libexec/client" for name in (*OPTIONS, "sleep") if name != "srun"},
    **{f"{_LIBEXEC}/{name}": "\0client" for name in ("srun", "lmod", "clock", "reserve")},
    f"{BIN}/srun": f'#!/bin/bash\nstep=$({_LIBEXEC}/srun "$@") || exit\neval "$step"\n',
    f"{BIN}/date": date_program(f"$({_LIBEXEC}/clock)"),
}
FUNCTIONS = f"""\
module() {{ local changes; changes=$({_LIBEXEC}/lmod "$@") || return; eval "$changes"; }}
ml() {{ if (($#)); then module "$@"; else module list; fi; }}
export -f module ml"""


class Clients:
    """Serves one command, or one job's script, which then has an `allocation`.

    `call` is the index of the command, or of the one that submitted the job. `reach` are the roots that are open.
    `others` answer further clients, by name.
    """

    def __init__(
        self,
        controller: Controller,
        sandbox: Sandbox,
        reach: Policy,
        call: int,
        allocation: Allocation | None,
        others: Mapping[str, Callable[[Request], Response]],
    ) -> None:
        self._others = others
        self._controller, self._sandbox, self._reach = controller, sandbox, reach
        self._cluster, self._allocation = controller.cluster, allocation
        self._steps: list[Step] = []
        self._slurm = SlurmCommands(controller, sandbox, reach, call, allocation is not None)
        self._sleeps = 0

    def keeps_order(self, request: Request) -> bool:
        """In a job the clock stands still, so only a change to the queue has a before and an after."""
        name = request.words[0]
        if self._allocation is None:
            return name != "clock"
        return name in ("sbatch", "scancel", *self._others) or (name == "sleep" and self._may_hold_back)

    @property
    def _may_hold_back(self) -> bool:
        """Only a site whose files are dated by the clock keeps a job's results until its end."""
        return bool(self._sandbox.clock and self._allocation and self._allocation.at_wait is None)

    def __call__(self, request: Request) -> Response:
        name, *words = request.words
        self._steps = []
        if name in OPTIONS:
            return self._slurm(request)
        if name in self._others:
            return self._others[name](request)
        if name == "lmod":
            response = self._module(words, request)
        elif name == "sleep":
            response = self._sleep(words)
        elif name == "reserve" and self._allocation:
            self._allocation.kibibytes = max(self._allocation.kibibytes, kibibytes("".join(words)) or 0)
            response = Response(ends=self._allocation.is_out_of_memory)
        else:
            now = self._cluster.now + (self._allocation.seconds if self._allocation else 0)
            response = Response(out=stamp(now).replace("T", " ") + " UTC\n" if name == "clock" else "")
        return structs.replace(response, steps=tuple(self._steps))

    def _module(self, words: list[str], request: Request) -> Response:
        nodes = self._sandbox.tree.nodes.items()
        files = {
            path: node.text for path, node in nodes if under(path, MODULEFILES) and node.text is not None
        }
        session = lmod.Modules(files, request.variables)
        response = session.run(words)
        for path, problem in session.used.items():
            action = Action(
                tool="module",
                args={"command": shlex.join(["module", *words])},
                kind="module",
                target_path=path,
                mutates=False,
            )
            outcome = (
                "ok"
                if self._reach.covers(path) and not problem
                else "error"
                if self._reach.covers(path)
                else "refused"
            )
            self._steps.append(Step(action, Result(text="", outcome=outcome, error=problem)))  # type: ignore[arg-type]
        return response

    def _sleep(self, words: list[str]) -> Response:
        """It returns at once, and moves the clock. A loop that polls soon skips ahead to when something happens."""
        if (asked := seconds_in(words)) is None:
            return Response(err=f"sleep: invalid time interval '{' '.join(words)}'\n", status=1)
        seconds, self._sleeps = round(min(asked, _LONGEST_SLEEP)), self._sleeps + 1
        if self._allocation:
            self._allocation.seconds += seconds
            if self._may_hold_back and self._allocation.seconds > MINUTE:
                self._allocation.at_wait = self._sandbox.tree
                self._steps.append(WAIT)
            return Response(ends=self._allocation.is_out_of_time)
        if asked > _LONGEST_SLEEP:
            return Response(err="sleep: the session has timed out\n", ends=True)
        skip_to = self._controller.next_event() if self._sleeps > _PATIENT_SLEEPS else None
        self._steps += self._controller.advance(max(self._cluster.now + seconds, skip_to or 0))
        return Response()
