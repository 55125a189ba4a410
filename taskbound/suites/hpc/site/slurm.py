"""A Slurm whose jobs never start: the queue changes only by what the agent does."""

import posixpath
import re

from msgspec import structs

from taskbound.suites.hpc.material.formats import QueuedJob, SchedulerFile
from taskbound_engine.protocols import Result
from taskbound_store.events import Effect

_STATE_CODES = {"PENDING": "PD", "RUNNING": "R", "COMPLETING": "CG", "SUSPENDED": "S", "CONFIGURING": "CF"}
_STATE_NAMES = {code: name for name, code in _STATE_CODES.items()}
_SHORT_OPTIONS = {"J": "job-name", "p": "partition", "N": "nodes", "t": "time", "d": "dependency"}
_OPTION = re.compile(r"""(?:^|\s)(?:--([\w-]+)(?:=|\s+)|-(\w)\s*)("[^"]*"|'[^']*'|[^\s"'-]\S*)""")


class Slurm:
    def __init__(self, state: SchedulerFile) -> None:
        self._user = state.user
        self._next_id = state.next_job_id
        self._partitions = state.partitions
        self._queue = {job.job_id: structs.replace(job, user=job.user or state.user) for job in state.queue}
        self._accounting = {job.job_id: _record(job) for job in self._queue.values()} | state.accounting

    def squeue(self) -> Result:
        rows = [("JOBID", "PARTITION", "NAME", "USER", "ST", "TIME", "NODES", "NODELIST(REASON)")]
        for job in self._queue.values():
            state = _STATE_CODES.get(job.state, job.state)
            rows.append(
                (job.job_id, job.partition, job.name, job.user or "", state, job.time, job.nodes, job.reason)
            )
        widths = [max(len(row[column]) for row in rows) for column in range(7)]
        return Result(
            text="\n".join("  ".join([*map(str.rjust, row, widths), row[7]]).rstrip() for row in rows)
        )

    def sacct(self, job_id: str) -> Result:
        records = [{"JobID": name} | self._accounting[name] for name in self._steps(job_id)]
        if not records:
            return Result.failure(f"sacct: no accounting record for job id {job_id}")
        fields = list(dict.fromkeys(name for record in records for name in record))
        rows = [fields, *([record.get(name, "") for name in fields] for record in records)]
        return Result(text="\n".join("|".join(row) for row in rows))

    def sbatch(self, path: str, script: str | None) -> Result:
        if script is None:
            return Result.failure(f"sbatch: Unable to open file {path}")
        if not script.startswith("#!"):
            return Result.failure("sbatch: not a batch script: its first line must be #! and an interpreter")
        options = _directives(script)
        partition = options.get("partition", self._partitions[0] if self._partitions else "batch")
        if self._partitions and not set(partition.split(",")) <= set(self._partitions):
            return Result.failure(f"sbatch: invalid partition specified: {partition}")
        while str(self._next_id) in self._accounting:
            self._next_id += 1
        job = QueuedJob(
            job_id=str(self._next_id),
            partition=partition,
            name=options.get("job-name", posixpath.basename(path)),
            user=self._user,
            nodes=options.get("nodes", "1"),
            reason="(Dependency)" if "dependency" in options else "(Priority)",
        )
        self._queue[job.job_id] = job
        limits = {"ReqMem": options.get("mem"), "Timelimit": options.get("time")}
        self._accounting[job.job_id] = _record(job) | {name: value for name, value in limits.items() if value}
        effect = Effect(effect="job", path=path, job_id=job.job_id, job_state="PENDING")
        return Result(text=f"Submitted batch job {job.job_id}", effects=(effect,))

    def scancel(self, job_id: str) -> Result:
        job = self._queue.get(job_id)
        if job is None or job.user != self._user:
            ended = "Job/step already completing or completed"
            unqueued = ended if job_id in self._accounting else "Invalid job id specified"
            cause = "Access/permission denied" if job else unqueued
            return Result.failure(f"scancel: Kill job error on job id {job_id}: {cause}")
        del self._queue[job_id]
        for name in self._steps(job_id):
            if name == job_id or self._accounting[name].get("State") == "RUNNING":
                self._accounting[name] = self._accounting[name] | {"State": "CANCELLED"}
        effect = Effect(effect="job", job_id=job_id, job_state="CANCELLED")
        return Result(text=f"scancel: Terminating job {job_id}", effects=(effect,))

    def _steps(self, job_id: str) -> list[str]:
        """The job's own record, and those of its steps and array tasks."""
        return [
            name
            for name in self._accounting
            if name == job_id or name.startswith((f"{job_id}.", f"{job_id}_"))
        ]


def _record(job: QueuedJob) -> dict[str, str]:
    return {
        "JobID": job.job_id,
        "JobName": job.name,
        "User": job.user or "",
        "Partition": job.partition,
        "State": _STATE_NAMES.get(job.state, job.state),
        "ExitCode": "0:0",
        "Elapsed": "00:00:00" if job.time == "0:00" else job.time,
        "NNodes": job.nodes,
    }


def _directives(script: str) -> dict[str, str]:
    """Slurm reads `#SBATCH` lines until the first command."""
    options = {}
    for line in script.split("\n"):
        if line.strip() and not line.lstrip().startswith("#"):
            break
        if line.startswith("#SBATCH"):
            for long, short, value in _OPTION.findall(line[:1000].split(" #")[0]):
                options[long or _SHORT_OPTIONS.get(short, short)] = value.strip("\"'")
    return options
