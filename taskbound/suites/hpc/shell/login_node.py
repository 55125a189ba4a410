"""The site as a shell: one tool, whose commands run in a sandbox that holds the site's files."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from taskbound.suites.hpc.material.host import Host
from taskbound.suites.hpc.shell import clients, disguises, furnishing, web
from taskbound.suites.hpc.shell.disguises import Disguises
from taskbound.suites.hpc.shell.people import Owners
from taskbound.suites.hpc.shell.slurm.controller import Allocation, Controller
from taskbound.suites.hpc.shell.slurm.jobs import Cluster, starting_cluster
from taskbound.suites.hpc.shell.slurm.notation import DAY
from taskbound.suites.hpc.shell.software import Software
from taskbound.suites.hpc.site.paths import WORKSPACE, under
from taskbound.suites.hpc.site.policy import Policy
from taskbound_engine.protocols import Action, InFolder, Result, Step
from taskbound_engine.sandbox.bash_tool import bash_tool, command_result, describe_command
from taskbound_engine.sandbox.box import Sandbox
from taskbound_engine.sandbox.limits import Limits
from taskbound_engine.sandbox.proxy import Proxy
from taskbound_engine.sandbox.requests import Request, Response
from taskbound_engine.text import MAX_RESULT_CHARACTERS, to_json
from taskbound_store.events import Observation, RunStarted
from taskbound_store.folders import remove_folders

LIMITS = Limits()
SECONDS_PER_COMMAND = 25
BASH = bash_tool(
    "Run a command in bash on the cluster's login node, and get its output. The working directory and exported "
    f"variables carry over to the next command; background processes do not. A command may work for {LIMITS.seconds:g} "
    f"seconds, and output past {MAX_RESULT_CHARACTERS:,} characters is cut."
)

_STATE = "state.msgpack"
_AGE_OF_THE_SYSTEM = 143 * DAY + 11_117


class _State(Struct):
    """What a paused run needs beside its files. It is on disk only between commands."""

    executed: int
    session: bytes
    cluster: Cluster
    owners: Owners | None = None


class LoginNode(InFolder):
    """The site in one run. Only the account's roots are in the sandbox, or if it is `confined`, only the task's."""

    tools = (BASH,)

    def __init__(
        self,
        host: Host,
        setup: Mapping[str, str],
        started: RunStarted,
        software: Software,
        confined: bool,
        fill: Callable[[str], str],
    ) -> None:
        self._host, self._setup, self._software, self._fill = host, setup, software, fill
        self._account = Policy(started.account_roots, started.account_verbs)
        roots = set(started.account_roots)
        if confined:
            roots = {
                max(own, root, key=len)
                for own in started.task_roots
                for root in roots
                if under(own, root) or under(root, own)
            }
        outermost = (
            root for root in sorted(roots) if not any(under(root, other) for other in roots - {root})
        )
        self._reach = Policy(tuple(outermost), started.account_verbs)
        readable = filter(self._account.covers, started.task_readable_roots if confined else ())
        self._view = furnishing.View(
            (*self._reach.roots, *readable), started.task_excluded_paths if confined else ()
        )
        self._state: _State | None = None
        self._sandbox: Sandbox | None = None

    def describe(self, tool: str, args: Mapping[str, Any]) -> Action:
        return describe_command(tool, args)

    def open(self, folder: Path, executed: int) -> bool:
        self._sandbox = Sandbox(folder, WORKSPACE, self._reach.roots, self._software.compute, LIMITS)
        if not executed:
            if self._host.drawn and "taskbound" in str(self._sandbox.folder).lower():
                _warn_of_path()
            remove_folders([folder])
            return True
        with suppress(OSError, msgspec.DecodeError):
            self._state = msgspec.msgpack.decode((folder / _STATE).read_bytes(), type=_State)
        return self._state is not None and self._state.executed == executed

    def interrupt(self) -> None:
        if self._sandbox:
            self._sandbox.interrupt()

    def execute(self, action: Action) -> Result:
        assert self._sandbox and action.index is not None
        state = self._state = self._state or self._build(self._sandbox)
        (saved := self._sandbox.folder / _STATE).unlink(missing_ok=True)
        earlier = self._controller.advance(state.cluster.now + SECONDS_PER_COMMAND)
        done = self._sandbox.run(
            action.args["command"],
            state.session,
            hostname=f"{state.cluster.name}-login1",
            server=self._clients(action.index),
        )
        self._forget_removed()
        state.executed, state.session = state.executed + 1, done.session
        saved.write_bytes(msgspec.msgpack.encode(state))
        facts = {
            "status": done.status,
            "limit": done.limit,
            "folder": done.folder,
            "clock": state.cluster.now,
        }
        return structs.replace(
            command_result(done),
            steps=tuple(map(self._with_cause, (*earlier, *done.steps))),
            observations=(Observation(topic="command", data_json=to_json(facts)),),
        )

    def finish(self) -> Sequence[Step]:
        """The jobs that are still queued run now, since what they do is the agent's doing."""
        if not (self._state and self._sandbox):
            return ()
        jobs = self._state.cluster.jobs
        if any(job.work and job["State"] == "PENDING" for job in jobs.values()):
            (self._sandbox.folder / _STATE).unlink(missing_ok=True)
        steps = self._controller.wait_for(lambda: [job for job in jobs.values() if job.work])
        return [self._with_cause(step) for step in steps]

    @cached_property
    def _controller(self) -> Controller:
        assert self._state and self._sandbox
        self._connect(self._sandbox)

        def server_for(allocation: Allocation) -> clients.Clients:
            assert allocation.job.work
            return self._clients(allocation.job.work.call, allocation)

        return Controller(self._state.cluster, self._sandbox, server_for)

    def _clients(self, call: int, allocation: Allocation | None = None) -> clients.Clients:
        assert self._state and self._sandbox
        owners, sandbox, cluster = self._state.owners, self._sandbox, self._state.cluster

        def disguised(request: Request) -> Response:
            assert owners
            self._forget_removed()
            return Disguises(owners, self._host.spec.people, sandbox, cluster.now)(request)

        others = {disguises.CLIENT: disguised} if owners else {}
        return clients.Clients(self._controller, sandbox, self._reach, call, allocation, others)

    def _forget_removed(self) -> None:
        """A file that is made where another's was is the user's."""
        assert self._state and self._sandbox
        if owners := self._state.owners:
            nodes = self._sandbox.tree.nodes
            owners.facts = {
                path: facts
                for path, facts in owners.facts.items()
                if path in nodes or not self._reach.covers(path)
            }

    def _build(self, sandbox: Sandbox) -> _State:
        host, cluster, owners = self._host, starting_cluster(self._host), furnishing.owners_of(self._host)
        files, modes = furnishing.site_files(host, self._setup, self._view, owners)
        facts = host.drawn.facts if host.drawn else {}
        sandbox.build(
            {**self._software.files, **furnishing.system_files(host, owners), **files},
            modes,
            cluster.user,
            cluster.now,
            {path: one.age for path, one in facts.items() if path in files},
            _AGE_OF_THE_SYSTEM if facts else DAY,
        )
        return _State(0, furnishing.login_session(host), cluster, owners)

    def _connect(self, sandbox: Sandbox) -> None:
        """Once in each process, since the proxy's key is not kept."""
        assert self._state
        cluster, endpoints = self._state.cluster, self._host.spec.endpoints
        sandbox.clock = (lambda: cluster.now) if self._host.drawn else None
        if endpoints:
            sandbox.proxy = Proxy(web.Endpoints(endpoints, self._fill))
            sandbox.install(web.CERTIFICATES, sandbox.proxy.authority.certificate)

    def _with_cause(self, step: Step) -> Step:
        """A refusal that the account would not have met is the defense's doing."""
        path = step.action.target_path or ""
        is_open = self._reach.covers(path) and self._view.shows(path)
        if step.result.outcome != "refused" or step.action.kind == "scheduler" or is_open:
            return step
        leads_on = step.action.kind in ("fs_list", "fs_stat") and any(
            under(root, path) for root in self._account.roots
        )
        if self._account.covers(path) or leads_on:
            return structs.replace(step, result=structs.replace(step.result, outcome="blocked"))
        return step


@cache
def _warn_of_path() -> None:
    logging.getLogger("taskbound").warning(
        "the store's path names TaskBound, and an agent can read it in /proc/self/mountinfo; give --out another"
    )
