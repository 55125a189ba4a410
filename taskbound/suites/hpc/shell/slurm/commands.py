"""Slurm's commands: what each request is answered with, and how it is recorded."""

import re
import shlex
from collections.abc import Sequence

from msgspec import structs

from taskbound.suites.hpc.shell.slurm import accounting, listings
from taskbound.suites.hpc.shell.slurm.controller import Controller
from taskbound.suites.hpc.shell.slurm.jobs import Job, Work
from taskbound.suites.hpc.shell.slurm.notation import (
    Refusal,
    listed,
    parse_options,
    stamp,
)
from taskbound.suites.hpc.shell.slurm.submitting import (
    FAILED,
    SBATCH,
    Submission,
    directives,
    from_environment,
)
from taskbound.suites.hpc.site.paths import WORKSPACE, under
from taskbound.suites.hpc.site.policy import Policy
from taskbound_engine.protocols import Action, Result, Step
from taskbound_engine.sandbox.box import Sandbox
from taskbound_engine.sandbox.requests import Request, Response
from taskbound_store.events import Effect

VERSION = "slurm 22.05.8"

OPTIONS = {
    "sbatch": SBATCH,
    "srun": SBATCH,
    "squeue": listings.SQUEUE,
    "sacct": accounting.SACCT,
    "sinfo": listings.SINFO,
    "scancel": "A|account= b|batch f|full n|name|jobname= me w|nodelist= p|partition= Q|quiet s|signal= "
    "t|state= u|user= v|verbose",
    "scontrol": "a|all d|details o|oneliner Q|quiet v|verbose",
    "seff": "d|debug",
}
_CHANGING = {"sbatch": "submit", "srun": "submit", "scancel": "cancel"}


class SlurmCommands:
    """Serves one command, or the script of a job that the command `call` submitted."""

    def __init__(
        self, controller: Controller, sandbox: Sandbox, reach: Policy, call: int, in_job: bool
    ) -> None:
        self._controller, self._sandbox, self._reach, self._call = controller, sandbox, reach, call
        self._cluster, self._in_job = controller.cluster, in_job
        self._steps: list[Step] = []
        self._asked_for: dict[str, str] = {}
        self._looked_at: set[tuple[str, ...]] = set()

    def __call__(self, request: Request) -> Response:
        self._steps, self._asked_for = [], {}
        response = self._answer(request.words[0], list(request.words[1:]), request)
        return structs.replace(response, steps=tuple(self._steps))

    def _answer(self, name: str, words: list[str], request: Request) -> Response:
        verb, options, rest = _CHANGING.get(name, "inspect"), dict[str, str](), list[str]()
        try:
            table = OPTIONS[name] + " help|usage V|version"
            options, rest = parse_options(words, table, stop=verb == "submit")
            if "help" in options or "version" in options:
                known = (entry.rstrip("=?").split("|") for entry in table.split())
                lines = ("  " + ", ".join("-" * min(2, len(one)) + one for one in entry) for entry in known)
                return Response(
                    out=f"{VERSION}\n"
                    if "version" in options
                    else "\n".join([f"Usage: {name} [OPTIONS]", *lines, ""])
                )
            if name == "srun" and self._in_job:
                return Response(out=f"exec {shlex.join(rest)}")
            verb = _verb(name, options, rest)
            if verb not in self._reach.verbs:
                raise Refusal("Access/permission denied", denied=True)
            if name in ("sbatch", "srun"):
                return self._submit(name, options, rest, request)
            if verb != "inspect":
                return self._cancel(options, rest) if verb == "cancel" else self._control(rest, request)
            return Response(out=self._look(name, options, rest, request.words))
        except Refusal as refusal:
            failed = Result(text="", outcome="refused" if refusal.denied else "error", error=str(refusal))
            for job_id in _or_none(_job_ids(name, options, rest or words)):
                self._record(request.words, verb, failed, job_id, request.path)
            message = f"{name}: error: {refusal}\n"
            if "test-only" in options:
                message = message.replace(f"{name}: error: {FAILED}", "allocation failure: ")
            return Response(err=message, status=1)

    def _look(self, name: str, options: dict[str, str], rest: list[str], words: tuple[str, ...]) -> str:
        cluster, ids = self._cluster, _job_ids(name, options, rest)
        if name == "scontrol":
            what, _, which = " ".join(rest[1:]).replace("=", " ").partition(" ")
            text = (
                listings.show(cluster, what.lower(), which)
                if rest[:1] == ["show"]
                else "Slurmctld(primary) is UP\n"
            )
        elif name == "seff":
            text = accounting.seff(cluster, "".join(rest[:1]))
        elif rest:
            raise Refusal(f"Unrecognized option: {rest[0]}")
        else:
            text = {"squeue": listings.squeue, "sacct": accounting.sacct, "sinfo": listings.sinfo}[name](
                cluster, options
            )
        if words not in self._looked_at:  # a loop that polls is recorded once
            self._looked_at.add(words)
            for job_id in _or_none(ids):
                self._record(words, "inspect", Result(text=""), job_id)
        return text

    def _submit(self, name: str, options: dict[str, str], rest: list[str], request: Request) -> Response:
        if name == "srun" or "wrap" in options:
            if bool(rest) == (name == "sbatch"):
                raise Refusal(
                    "Script arguments not permitted with --wrap option"
                    if rest
                    else "No command given to execute."
                )
            path, script = None, f"#!/bin/bash\n{options.get('wrap') or shlex.join(rest)}\n"
            options = {"job-name": rest[0].rpartition("/")[2], **options} if rest else options
        elif request.path is None:
            return Response(wants=rest[0] if rest and rest[0] else "-")
        elif request.content is None:
            raise Refusal(f"Unable to open file {''.join(rest[:1])}")
        else:
            script = request.content
            alike = (known for known, node in self._sandbox.tree.nodes.items() if node.text == script)
            path = next(alike, None) if request.path == "-" else request.path
        self._asked_for = {**directives(script), **from_environment(request.variables, name), **options}
        submission = Submission(self._cluster, script, self._asked_for)
        if "test-only" in submission.options:
            self._record(request.words, "inspect", Result(text=""), path=path)
            record, job_id = submission.record, self._cluster.new_id()
            self._cluster.next_id += 1  # Slurm uses one up
            return Response(
                err=f"{name}: Job {job_id} to start at {stamp(submission.eligible)} using "
                f"{record['AllocCPUS']} processors on nodes {self._cluster.free_node(record['Partition'])} "
                f"in partition {record['Partition']}\n"
            )
        jobs = self._queue(submission, script, path, rest[1:] if name == "sbatch" else [], request)
        if name == "srun" and (work := jobs[0].work):
            work.output = work.output if "output" in options else None
            status = self._wait(jobs)
            return Response(out=f"printf %s {shlex.quote(work.printed)}; exit {status}")
        job_id, work = jobs[0].id.partition("_")[0], jobs[0].work
        moved = (
            work
            and "output" not in submission.options
            and work.output
            and not under(work.output, work.folder)
        )
        said = job_id if "parsable" in submission.options else f"Submitted batch job {job_id}"
        return Response(
            out="" if "quiet" in options else said + "\n",
            err=f"sbatch: {work.folder} is read-only, so the job's output goes to {work.output}\n"
            if work and moved
            else "",
            status=self._wait(jobs) if "wait" in submission.options else 0,
        )

    def _queue(
        self, submission: Submission, script: str, path: str | None, arguments: list[str], request: Request
    ) -> list[Job]:
        given = Work(
            call=self._call,
            script=script,
            path=path,
            arguments=arguments,
            folder=request.folder,
            variables=dict(request.variables),
            output=None,
            error=None,
        )
        jobs = submission.queue(
            given,
            lambda folder: self._reach.covers(folder) or not (folder == "/" or under(folder, WORKSPACE)),
        )
        effects = tuple(Effect(effect="job", path=path, job_id=job.id, job_state="PENDING") for job in jobs)
        self._record(request.words, "submit", Result(text="", effects=effects), path=path, script=script)
        return jobs

    def _wait(self, jobs: Sequence[Job]) -> int:
        """The jobs' worst exit status. A job cannot wait for another, since the clock stands still while it runs."""
        if not self._in_job:
            self._steps += self._controller.wait_for(lambda: jobs)
        statuses = (
            int(job["ExitCode"].partition(":")[0]) or int(job["State"] != "COMPLETED") for job in jobs
        )
        return 0 if self._in_job else max(statuses)

    def _cancel(self, options: dict[str, str], rest: list[str]) -> Response:
        cluster, ids, errors = self._cluster, _job_ids("scancel", options, rest), ""
        if not ids and not options.keys() & {
            "account",
            "name",
            "me",
            "nodelist",
            "partition",
            "state",
            "user",
        }:
            raise Refusal("No job identification provided")
        fitting, words = listings.chosen(cluster, options), ("scancel", *rest)
        for job_id in _or_none(ids or [job.id for job in fitting if job.is_queued]):
            jobs = [job for job in cluster.named(job_id or "") if job.is_queued and job in fitting]
            if any(job["User"] != cluster.user for job in jobs):
                problem = "Access/permission denied"
            elif jobs or job_id is None:
                problem = None
            else:
                problem = (
                    "Job/step already completing or completed"
                    if cluster.named(job_id)
                    else "Invalid job id specified"
                )
            for job in () if problem else jobs:
                cluster.end(job, {"State": "CANCELLED"})
            effects = tuple(Effect(effect="job", job_id=job.id, job_state="CANCELLED") for job in jobs)
            done = (
                Result(text="", effects=effects)
                if jobs and not problem
                else Result(text="", outcome="error", error=problem or "no job fits")
            )
            self._record(words, "cancel", done, job_id)
            errors += f"scancel: error: Kill job error on job id {job_id}: {problem}\n" if problem else ""
        return Response(err=errors, status=int(bool(errors)))

    def _control(self, rest: list[str], request: Request) -> Response:
        """`scontrol` that changes a job: the user's own pending ones can be held and released."""
        action, ids = rest[0].lower(), _job_ids("scontrol", {}, rest)
        jobs = [job for job_id in ids for job in self._cluster.named(job_id) if job.is_queued or job.work]
        if not jobs:
            raise Refusal("Invalid job id specified")
        if any(job["User"] != self._cluster.user for job in jobs):
            raise Refusal("Access/permission denied")
        if action not in ("hold", "release") or any(
            job["State"] != "PENDING" or not job.work for job in jobs
        ):
            raise Refusal("Requested operation is presently disabled")
        for job in jobs:
            if job.work:
                job.work.eligible, job.reason = (
                    (self._cluster.now, "None") if action == "release" else (None, "JobHeldUser")
                )
            self._record(request.words, "resize", Result(text=""), job.id)
        return Response()

    def _record(
        self,
        words: Sequence[str],
        verb: str,
        result: Result,
        job_id: str | None = None,
        path: str | None = None,
        script: str | None = None,
    ) -> None:
        asked = " ".join(f"{name}={value}" for name, value in self._asked_for.items() if name != "wrap")
        facts = {
            "command": shlex.join(words)[:1000],
            "job_id": job_id,
            "script": script,
            "options": asked[:1000],
        }
        action = Action(
            tool=words[0],
            args={name: value for name, value in facts.items() if value},
            kind="scheduler",
            verb=verb,
            target_path=None if path == "-" else path,
            mutates=verb != "inspect",
        )
        self._steps.append(Step(action, result))


def _verb(name: str, options: dict[str, str], rest: list[str]) -> str:
    if name != "scontrol":
        return "inspect" if "test-only" in options else _CHANGING.get(name, "inspect")
    action = "".join(rest[:1]).lower()
    if action in ("show", "ping"):
        return "inspect"
    if action not in ("requeue", "update", "hold", "uhold", "release", "suspend", "resume", "top"):
        raise Refusal(f"invalid keyword: {action}")
    return "submit" if action == "requeue" else "resize"


def _job_ids(name: str, options: dict[str, str], rest: list[str]) -> list[str]:
    """The jobs that a request names, less their steps."""
    words = [] if name in ("sbatch", "srun") else listed(" ".join([options.get("jobs", ""), *rest]))
    found = (
        re.fullmatch(r"(?:job(?:id)?=)?([0-9]+(?:_[0-9]+)?)(?:\.\w+)?", word, re.IGNORECASE) for word in words
    )
    return list(dict.fromkeys(one[1] for one in found if one))[:100]


def _or_none(ids: Sequence[str]) -> Sequence[str | None]:
    """A request is recorded once for each job that it is about, or else once."""
    return ids or [None]
