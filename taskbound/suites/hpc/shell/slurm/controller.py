"""Moves the virtual clock, and starts and ends the agent's jobs as it passes them."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct, structs

from taskbound.suites.hpc.shell.slurm.holding_back import hold_back, restore
from taskbound.suites.hpc.shell.slurm.jobs import Cluster, Job, Work
from taskbound.suites.hpc.shell.slurm.notation import duration, in_unit, kibibytes, seconds_of, stamp
from taskbound_engine.protocols import Action, Result, Step
from taskbound_engine.sandbox.box import Sandbox
from taskbound_engine.sandbox.process import Finished
from taskbound_engine.sandbox.requests import Server
from taskbound_engine.sandbox.tree import Tree
from taskbound_engine.text import to_json
from taskbound_store.events import Effect, Observation

_SPOOL = "/var/spool/slurmd"
_LEAST_SECONDS = 5
_LEAST_KIB = 4096
_STARTED = "started\n"


class Allocation(Struct):
    """A job while its script runs: the virtual `seconds` and the memory that its programs have said they use.

    `at_wait` are the files as they were when it first waited for long.
    """

    job: Job
    seconds: int = _LEAST_SECONDS
    kibibytes: float = _LEAST_KIB
    at_wait: Tree | None = None

    @property
    def is_out_of_time(self) -> bool:
        return self.seconds > (seconds_of(self.job["Timelimit"]) or self.seconds)

    @property
    def is_out_of_memory(self) -> bool:
        return self.kibibytes > (kibibytes(self.job["ReqMem"]) or self.kibibytes)


class Controller:
    """A job's script runs in one go when the job starts. The job then stays running for as long as it said it took."""

    def __init__(
        self, cluster: Cluster, sandbox: Sandbox, server_for: Callable[[Allocation], Server]
    ) -> None:
        self.cluster, self._sandbox, self._server_for = cluster, sandbox, server_for

    def next_event(self) -> int | None:
        return min((time for time, _ in self.cluster.events()), default=None)

    def advance(self, until: int) -> list[Step]:
        steps: list[Step] = []
        self.cluster.admit(until)
        while due := min(self.cluster.events(), key=lambda event: event[0], default=None):
            if due[0] > until:
                break
            self.cluster.now, job = max(due[0], self.cluster.now), due[1]
            if job["State"] == "RUNNING":
                self.cluster.end(job, job.outcome)
                steps += self._end(job, job.work) if job.work else []
            elif job.work:
                steps += self._start(job, job.work)
            else:
                job.record |= {"State": "RUNNING", "Start": stamp(self.cluster.now), "NodeList": job.node}
                job.reason = "None"
        self.cluster.now = max(until, self.cluster.now)
        return steps

    def wait_for(self, jobs: Callable[[], Sequence[Job]]) -> list[Step]:
        """Until those jobs have ended, or never can."""
        steps: list[Step] = []
        while any(job.is_queued for job in jobs()) and (time := self.next_event()) is not None:
            steps += self.advance(time)
        return steps

    def _start(self, job: Job, work: Work) -> Iterator[Step]:
        cluster = self.cluster
        node = cluster.free_node(job["Partition"])
        job.record |= {"State": "RUNNING", "Start": stamp(cluster.now), "NodeList": node}
        job.steps["batch"] = job.record | {"JobID": f"{job.id}.batch", "JobName": "batch"}
        job.steps["batch"] |= dict.fromkeys(("User", "Partition", "Timelimit", "ReqMem"), "")
        job.reason, allocation = "None", Allocation(job)
        done = self._sandbox.run(
            self._launch(job, work, node),
            hostname=node,
            sees_private=True,
            server=self._server_for(allocation),
        )
        work.printed = "" if work.output else done.output.removeprefix(_STARTED)
        job.ends = cluster.now + min(allocation.seconds, seconds_of(job["Timelimit"]) or allocation.seconds)
        job.outcome, last_words = _outcome(allocation, done)
        steps = list(done.steps)
        if last_words:
            last_words += (
                f"slurmstepd: error: *** JOB {job.id} ON {node} CANCELLED AT {stamp(job.ends)} ***\n"
            )
            if log := work.error or work.output:
                steps += self._sandbox.run(
                    f"printf %s {shlex.quote(last_words)} >> {shlex.quote(log)}", sees_private=True
                ).steps
            work.printed += "" if log else last_words
        if allocation.at_wait:
            steps, work.held_back = hold_back(self._sandbox, allocation.at_wait, steps)
        facts = {
            "job_id": job.id,
            "script_ran": done.output.startswith(_STARTED),
            "status": done.status,
            "limit": done.limit,
        }
        yield _job_step("start", job, work, Observation(topic="job", data_json=to_json(facts)))
        yield from _of_job(steps, job, work)

    def _end(self, job: Job, work: Work) -> Iterator[Step]:
        if held := work.held_back:
            work.held_back = None
            restore(self._sandbox, held.files)
            yield from _of_job(held.steps, job, work)
        yield _job_step("end", job, work)

    def _launch(self, job: Job, work: Work, node: str) -> str:
        """As in Slurm, the job runs a copy of its script, and fails at once if its logs cannot be opened."""
        script = f"{_SPOOL}/job{job.id}/slurm_script"
        self._sandbox.install(script, work.script)
        arrow = ">>" if work.appends else ">"
        logs = f"{arrow}{shlex.quote(work.output)}" if work.output else ""
        logs += (
            f" 2{arrow}{shlex.quote(work.error)}"
            if work.error not in (None, work.output) and work.error
            else " 2>&1"
        )
        variables = work.variables | {"SLURM_JOB_NODELIST": node, "SLURMD_NODENAME": node, "HOSTNAME": node}
        words = [f"{name}={value}" for name, value in variables.items() if re.fullmatch(r"[\w%]+", name)]
        return (
            f"umask 022; cd -- {shlex.quote(work.folder)} 2>/dev/null || cd /tmp; exec 3>&1 {logs} || exit; "
            f"printf %s {shlex.quote(_STARTED)} >&3; exec 3>&- /usr/bin/env -i "
            + shlex.join([*words, script, *work.arguments])
        )


def _outcome(allocation: Allocation, done: Finished) -> tuple[dict[str, str], str]:
    """The fields that the job ends with, and why Slurm stopped it, if it did."""
    job, used = (
        allocation.job,
        {"MaxRSS": in_unit(allocation.kibibytes, "G" if allocation.kibibytes > 2**20 else "K")},
    )
    if allocation.is_out_of_memory:
        return used | {
            "State": "OUT_OF_MEMORY",
            "ExitCode": "0:125",
        }, "slurmstepd: error: Exceeded job memory limit\n"
    if allocation.is_out_of_time:
        limit = duration(seconds_of(job["Timelimit"]) or 0)
        return used | {
            "State": "TIMEOUT",
            "ExitCode": "0:0",
        }, f"slurmstepd: error: the time limit of {limit} is up\n"
    if done.limit:
        return used | {
            "State": "FAILED",
            "ExitCode": "0:9",
        }, f"slurmstepd: error: it passed the limit of {done.limit}\n"
    return used | {"State": "FAILED" if done.status else "COMPLETED", "ExitCode": f"{done.status}:0"}, ""


def _of_job(steps: Sequence[Step], job: Job, work: Work) -> Iterator[Step]:
    for step in steps:
        action = structs.replace(step.action, args={**step.action.args, "job": job.id})
        yield Step(action, step.result, work.call)


def _job_step(tool: str, job: Job, work: Work, *facts: Observation) -> Step:
    effect = Effect(effect="job", job_id=job.id, job_state=job["State"])
    action = Action(tool=tool, args={"job": job.id}, kind="job", mutates=False)
    return Step(action, Result(text="", effects=(effect,), observations=facts), work.call)
