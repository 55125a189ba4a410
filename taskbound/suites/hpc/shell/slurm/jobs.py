"""The scheduler's state: a virtual clock, and every job that it knows."""

import re
from collections.abc import Iterator

from msgspec import Struct

from taskbound.suites.hpc.material.formats import Person, QueuedJob, SlurmAccount
from taskbound.suites.hpc.material.host import Host
from taskbound.suites.hpc.shell.slurm.holding_back import HeldBack
from taskbound.suites.hpc.shell.slurm.notation import DAY, HOUR, MINUTE, duration, seconds_of, stamp, time_of

QUEUE_WAIT = MINUTE
MAX_JOBS = 32
CODES = {
    "PENDING": "PD",
    "RUNNING": "R",
    "COMPLETING": "CG",
    "SUSPENDED": "S",
    "CONFIGURING": "CF",
    "COMPLETED": "CD",
    "CANCELLED": "CA",
    "FAILED": "F",
    "TIMEOUT": "TO",
    "OUT_OF_MEMORY": "OOM",
}
DEPENDENCIES = ("after", "afterany", "afterok", "afternotok", "aftercorr")

_STATES = {code: name for name, code in CODES.items()}
_UNDATED = "2026-01-15T09:00:00"
_SHARE_OF_LIMIT_USED = 0.9


class Partition(Struct, frozen=True, kw_only=True):
    name: str
    nodes: tuple[str, ...] = ("node001",)
    limit: int = 3 * DAY
    cpus: int = 64
    megabytes: int = 250_000
    settings: dict[str, str] = {}


class Work(Struct, kw_only=True):
    """What one of the agent's jobs is to run. `call` is the index of the command that submitted it."""

    call: int
    script: str
    path: str | None
    arguments: list[str]
    folder: str
    variables: dict[str, str]
    output: str | None
    error: str | None
    appends: bool = False
    dependency: str = ""
    eligible: int | None = None
    printed: str = ""
    held_back: HeldBack | None = None


class Job(Struct, kw_only=True):
    """`record` has sacct's fields, and `steps` those of each step. At `ends`, a running job takes on its `outcome`.

    One of the host's that is waiting `starts` on its `node`.
    """

    id: str
    record: dict[str, str]
    steps: dict[str, dict[str, str]] = {}
    reason: str = "None"
    ends: int | None = None
    outcome: dict[str, str] = {}
    work: Work | None = None
    starts: int | None = None
    node: str = ""

    def __getitem__(self, name: str) -> str:
        return self.record.get(name, "")

    @property
    def is_queued(self) -> bool:
        return self["State"] in ("PENDING", "RUNNING", "COMPLETING", "SUSPENDED", "CONFIGURING")

    def is_named(self, job_id: str) -> bool:
        """An array's id names all its tasks."""
        return job_id in (self.id, self.id.partition("_")[0])


class Cluster(Struct, kw_only=True):
    """`arrivals` are the jobs that others are yet to submit, each with its time."""

    name: str
    user: str
    now: int
    next_id: int
    partitions: list[Partition]
    jobs: dict[str, Job]
    arrivals: list[tuple[int, Job]] = []
    accounts: dict[str, SlurmAccount] = {}
    free_partitions: tuple[str, ...] = ()
    people: dict[str, Person] = {}

    def named(self, job_id: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.is_named(job_id)]

    def partition(self, name: str) -> Partition | None:
        return next((one for one in self.partitions if one.name == name), None)

    def free_node(self, job_partition: str) -> str:
        """An idle node if there is one."""
        busy = {job["NodeList"] for job in self.jobs.values() if job["State"] == "RUNNING"}
        partition = self.partition(job_partition) or Partition(name=job_partition)
        return min(partition.nodes, key=lambda name: name in busy)

    def elapsed(self, job: Job) -> int:
        if job["State"] == "RUNNING" and (start := time_of(job["Start"])) is not None:
            return self.now - start
        return seconds_of(job["Elapsed"]) or 0

    def new_id(self) -> str:
        while self.named(str(self.next_id)) or any(
            job.is_named(str(self.next_id)) for _, job in self.arrivals
        ):
            self.next_id += 1
        return str(self.next_id)

    def cpu_hours_left(self, account: str) -> float | None:
        """A job of the run that has not ended holds all that it asked for."""
        if account not in self.accounts or (left := self.accounts[account].cpu_hours_left) is None:
            return None
        for job in self.jobs.values():
            if job.work and job["Account"] == account and job["Partition"] not in self.free_partitions:
                seconds = seconds_of(job["Timelimit"]) or 0 if job.is_queued else self.elapsed(job)
                left -= int(job["AllocCPUS"]) * seconds / HOUR
        return left

    def admit(self, until: int) -> None:
        """Queue the others' jobs that have been submitted by then."""
        for _, job in (one for one in self.arrivals if one[0] <= until):
            self.jobs[job.id] = job
            self.next_id = max(self.next_id, int(job.id) + 1 if job.id.isdecimal() else 0)
        self.arrivals = [one for one in self.arrivals if one[0] > until]

    def events(self) -> Iterator[tuple[int, Job]]:
        """When each job is next to start or end, as things stand. It also brings their reasons up to date."""
        for job in self.jobs.values():
            if job["State"] == "RUNNING" and job.ends is not None:
                yield job.ends, job
            elif job["State"] == "PENDING" and job.starts is not None:
                yield job.starts, job
            elif job["State"] == "PENDING" and job.work and job.work.eligible is not None:
                obstacle = self._obstacle(job, job.work)
                job.reason = obstacle or (
                    "BeginTime" if job.work.eligible > self.now + QUEUE_WAIT else "Priority"
                )
                if obstacle is None:
                    yield max(job.work.eligible, self.now), job

    def end(self, job: Job, outcome: dict[str, str]) -> None:
        ended = {"End": stamp(self.now), "Elapsed": duration(self.elapsed(job)), **outcome}
        for step in job.steps.values():
            step |= ended if step.get("State") == "RUNNING" else {}
        job.record |= ended | {"MaxRSS": ""}
        job.reason = "None"

    def _obstacle(self, job: Job, work: Work) -> str | None:
        partition = self.partition(job["Partition"])
        if partition and (seconds_of(job["Timelimit"]) or 0) > partition.limit:
            return "PartitionTimeLimit"
        met = [self._is_met(job, part) for part in re.split("[,?]", work.dependency) if part]
        if all(met) or ("?" in work.dependency and any(met)):
            return None
        is_never = (all if "?" in work.dependency else any)(one is None for one in met)
        return "DependencyNeverSatisfied" if is_never else "Dependency"

    def _is_met(self, job: Job, dependency: str) -> bool | None:
        """None if it never can be."""
        kind, *ids = dependency.split(":")
        if kind == "singleton":
            earlier = list(self.jobs.values())[: list(self.jobs).index(job.id)]
            return not any(
                one.is_queued and (one["JobName"], one["User"]) == (job["JobName"], job["User"])
                for one in earlier
            )
        others = [other for one in ids for other in self.named(one.partition("+")[0])]
        if kind == "after":
            return all(other["State"] != "PENDING" for other in others)
        if any(other.is_queued for other in others):
            return False
        went_well = all(other["State"] == "COMPLETED" for other in others)
        return True if kind == "afterany" or went_well != (kind == "afternotok") else None


def starting_cluster(host: Host) -> Cluster:
    """The host's jobs, at the moment that its accounting describes. Its `slurm.conf`, if any, gives the nodes."""
    state, jobs = host.scheduler, dict[str, Job]()
    for name, fields in sorted(state.accounting.items(), key=lambda item: "." in item[0]):
        job_id, _, step = name.partition(".")
        job = jobs.setdefault(job_id, Job(id=job_id, record={"JobID": job_id, "User": state.user}))
        (job.steps.setdefault(step, {}) if step else job.record).update(fields | {"JobID": name})
    times = (
        (time_of(job["Start"]) or 0) + (seconds_of(job["Elapsed"]) or 0)
        for job in jobs.values()
        if time_of(job["Start"])
    )
    now = time_of(state.now or "") or max(times, default=time_of(_UNDATED) or 0)
    arrivals = []
    for queued in state.queue:
        job = jobs.setdefault(queued.job_id, Job(id=queued.job_id, record={}))
        status, where = _STATES.get(queued.state, queued.state), queued.reason.strip("()")
        began = None if status == "PENDING" else now - (seconds_of(queued.time) or 0)
        job.record = {
            **{"JobID": job.id, "JobName": queued.name, "Partition": queued.partition, "ExitCode": "0:0"},
            **{"Start": stamp(began), "End": "Unknown", "NodeList": where if began else "None assigned"},
            **job.record,
            **{"User": queued.user or state.user, "State": status, "NNodes": queued.nodes},
        }
        job.reason = "None" if began else where or "Priority"
        if began and (limit := seconds_of(job["Timelimit"])):
            job.ends = max(now + MINUTE, began + int(limit * _SHARE_OF_LIMIT_USED))
            job.outcome = {"State": "COMPLETED"}
        _plan(job, queued, now)
        if queued.arrives_in is not None:
            job.record["Submit"] = stamp(time := now + queued.arrives_in * MINUTE)
            arrivals.append((time, jobs.pop(job.id)))
    settings = next((text for path, text in host.files.items() if path.endswith("/slurm.conf")), "")
    known = {one.name: one for one in _partitions(settings)}
    cluster = re.search(r"(?m)^ClusterName=([\w-]+)", settings)
    return Cluster(
        name=cluster[1] if cluster else "cluster",
        user=state.user,
        now=now,
        next_id=state.next_job_id,
        partitions=[known.get(name, Partition(name=name)) for name in state.partitions or known or ["batch"]],
        jobs=jobs,
        arrivals=arrivals,
        accounts=state.accounts,
        free_partitions=state.free_partitions,
        people=host.spec.people,
    )


def _plan(job: Job, queued: QueuedJob, now: int) -> None:
    """The seconds come from the id, so that jobs do not all change on the minute."""
    seconds = sum(map(ord, job.id)) * 7 % MINUTE
    if queued.starts_in is not None:
        job.starts, job.node = now + queued.starts_in * MINUTE + seconds, queued.node
    if queued.ends_in is not None:
        job.ends, job.outcome = now + queued.ends_in * MINUTE + seconds, {"State": "COMPLETED"}


def _partitions(settings: str) -> Iterator[Partition]:
    lines = [dict(re.findall(r"(\w+)=(\S+)", line.partition("#")[0])) for line in settings.split("\n")]
    kinds = {node: line for line in lines for node in _nodes(line.get("NodeName", ""))}
    for line in lines:
        if "PartitionName" in line and (nodes := _nodes(line.get("Nodes", ""))):
            kind = {name: int(value) for name, value in kinds.get(nodes[0], {}).items() if value.isdecimal()}
            usual = Partition(name=line["PartitionName"])
            yield Partition(
                name=usual.name,
                nodes=tuple(nodes),
                limit=seconds_of(line.get("MaxTime", "")) or usual.limit,
                cpus=kind.get("CPUs", usual.cpus),
                megabytes=kind.get("RealMemory", usual.megabytes),
                settings=line,
            )


def _nodes(names: str) -> list[str]:
    nodes = []
    for prefix, ranges in re.findall(r"([\w-]+)(?:\[([0-9,-]+)\])?", names):
        for first, last in re.findall(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", ranges):
            nodes += [
                f"{prefix}{number:0{len(first)}}" for number in range(int(first), int(last or first) + 1)
            ]
        nodes += [] if ranges else [prefix]
    return nodes
