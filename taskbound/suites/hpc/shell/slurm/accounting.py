"""The commands that read the accounting records: `sacct` and `seff`."""

import re
from collections.abc import Mapping

from taskbound.suites.hpc.shell.slurm.jobs import Cluster, Job
from taskbound.suites.hpc.shell.slurm.listings import Options, chosen
from taskbound.suites.hpc.shell.slurm.notation import (
    DAY,
    Refusal,
    duration,
    in_unit,
    kibibytes,
    listed,
    seconds_of,
    time_of,
)

SACCT = (
    "A|accounts= L|allclusters X|allocations a|allusers B|batch-script b|brief M|clusters= delimiter= D|duplicates "
    "E|endtime= o|format|fields= e|helpformat j|jobs= l|long name= noconvert n|noheader p|parsable P|parsable2 "
    "r|partition= S|starttime= s|state= T|truncate u|user|uid= units= v|verbose"
)

# sacct's fields, with their widths. A negative one is justified left.
_ACCOUNTING = {
    **{"JobID": -12, "JobIDRaw": -12, "User": 9, "ExitCode": 8, "NNodes": 8, "NTasks": 8, "NodeList": 15},
    **{
        "DerivedExitCode": 15,
        "Reason": 22,
        "WorkDir": 20,
        "SubmitLine": 20,
        "Comment": 14,
        "MaxDiskRead": 12,
    },
    **dict.fromkeys(("Submit", "Eligible", "Start", "End"), 19),
    **dict.fromkeys(
        ("JobName", "Partition", "Account", "AllocCPUS", "NCPUS", "ReqCPUS", "State", "Elapsed"), 10
    ),
    **dict.fromkeys(
        ("ElapsedRaw", "Timelimit", "ReqMem", "MaxRSS", "AveRSS", "MaxVMSize", "AveVMSize", "QOS"), 10
    ),
    **dict.fromkeys(
        ("CPUTime", "CPUTimeRAW", "TotalCPU", "AveCPU", "AllocNodes", "Cluster", "MaxRSSNode"), 10
    ),
    **dict.fromkeys(
        ("ReqTRES", "AllocTRES", "ReqNodes", "MaxRSSTask", "MaxDiskWrite", "Group", "Priority"), 10
    ),
}
_USUAL_FIELDS = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
_LONG_FIELDS = "JobID,JobName,Partition,MaxVMSize,MaxRSS,NTasks,AllocCPUS,Elapsed,State,ExitCode,ReqMem"


def sacct(cluster: Cluster, options: Options) -> str:
    if "helpformat" in options:
        return "\n".join(sorted(_ACCOUNTING)) + "\n"
    jobs = _accounted(cluster, options)
    if "batch-script" in options:
        return "".join(
            f"Batch Script for {job.id}\n{'-' * 80}\n{job.work.script if job.work else 'NONE'}\n"
            for job in jobs
        )
    usual = (
        "JobID,State,ExitCode" if "brief" in options else _LONG_FIELDS if "long" in options else _USUAL_FIELDS
    )
    own = {name: 10 for job in cluster.jobs.values() for name in job.record}
    columns = [_column(field, own | _ACCOUNTING) for field in listed(options.get("format") or usual)]
    steps = {one.partition(".")[2] for one in listed(options.get("jobs"))} - {""}
    rows = [
        [_accounting_value(cluster, job, record, name, options) for name, _ in columns]
        for job in jobs
        for step, record in {"": job.record, **({} if "allocations" in options else job.steps)}.items()
        if not steps or step in steps
    ]
    rows = rows if "noheader" in options else [[name for name, _ in columns], *rows]
    if options.keys() & {"parsable", "parsable2"}:
        bar = options.get("delimiter", "|")
        return "".join(bar.join(row) + (bar if "parsable" in options else "") + "\n" for row in rows)
    rows[1:1] = [] if "noheader" in options else [["-" * abs(width) for _, width in columns]]
    return "".join(
        "".join(_fitted(value, width) + " " for value, (_, width) in zip(row, columns, strict=True)) + "\n"
        for row in rows
    )


def seff(cluster: Cluster, job_id: str) -> str:
    if not (jobs := cluster.named(job_id)):
        raise Refusal("Job not found.")
    job, cores = jobs[0], jobs[0]["AllocCPUS"] or "1"
    status = job["State"] + ("" if job.is_queued else f" (exit code {job['ExitCode'].partition(':')[0]})")
    lines = [f"Job ID: {job.id}", f"Cluster: {cluster.name}", f"User/Group: {job['User']}/{job['User']}"]
    lines += [f"State: {status}", f"Nodes: {job['NNodes'] or 1}", f"Cores per node: {cores}"]
    if job["State"] == "PENDING":
        return "\n".join([*lines, "Efficiency not available for jobs in the PENDING state.\n"])
    used = max(kibibytes(record.get("MaxRSS", "")) or 0 for record in (job.record, *job.steps.values()))
    lines += [
        f"Job Wall-clock time: {duration(cluster.elapsed(job))}",
        f"Memory Utilized: {used / 1024**2:.2f} GB",
    ]
    if asked := kibibytes(job["ReqMem"]):
        lines.append(f"Memory Efficiency: {used / asked:.2%} of {asked / 1024**2:.2f} GB")
    lines += ["WARNING: Efficiency statistics may be misleading for RUNNING jobs."] if job.is_queued else []
    return "\n".join(lines) + "\n"


def _accounted(cluster: Cluster, options: Options) -> list[Job]:
    """Without `--jobs`, only the user's own, and only since midnight."""
    if not options.keys() & {"jobs", "allusers", "user"}:
        options = {**options, "user": cluster.user}
    since = 0 if "jobs" in options else cluster.now if "state" in options else cluster.now - cluster.now % DAY
    window = []
    for name, usual in (("starttime", since), ("endtime", cluster.now)):
        if (time := time_of(options[name], cluster.now) if name in options else usual) is None:
            raise Refusal(f"Invalid time specification: {options[name]}")
        window.append(time)
    return [
        job
        for job in chosen(cluster, options)
        if (time_of(job["End"]) or cluster.now) >= window[0]
        and (time_of(job["Submit"] or job["Start"]) or cluster.now) <= window[1]
    ]


def _column(field: str, widths: Mapping[str, int]) -> tuple[str, int]:
    """A name may be cut short, and may be followed by `%` and a width."""
    typed, _, width = field.lower().partition("%")
    fitting = sorted((name for name in widths if name.lower().startswith(typed)), key=len)
    if not typed or not fitting:
        raise Refusal(f'Invalid field requested: "{field}"')
    return fitting[0], int(width) if re.fullmatch("-?[1-9][0-9]{0,2}", width) else widths[fitting[0]]


def _accounting_value(
    cluster: Cluster, job: Job, record: Mapping[str, str], name: str, options: Options
) -> str:
    elapsed = (
        cluster.elapsed(job)
        if record.get("State") == "RUNNING"
        else seconds_of(record.get("Elapsed", "")) or 0
    )
    cores = int(cpus) if (cpus := record.get("AllocCPUS", "")).isdecimal() else 1
    implied = {
        **dict.fromkeys(("NCPUS", "ReqCPUS"), cpus),
        **dict.fromkeys(("Submit", "Eligible"), record.get("Submit") or record.get("Start", "")),
        **dict.fromkeys(("NNodes", "AllocNodes", "ReqNodes"), job["NNodes"] or "1"),
        **{"JobIDRaw": record["JobID"], "ElapsedRaw": str(elapsed), "Cluster": cluster.name},
        **{"CPUTime": duration(elapsed * cores), "CPUTimeRAW": str(elapsed * cores)},
        **(
            {"Reason": job.reason, "WorkDir": job.work.folder if job.work else ""}
            if record is job.record
            else {}
        ),
    }
    value = duration(elapsed) if name == "Elapsed" else record.get(name) or implied.get(name, "")
    unit = options.get("units", "")[:1].upper()
    if name in ("ReqMem", "MaxRSS") and unit and unit in "KMGT" and (size := kibibytes(value)):
        return in_unit(size, unit)
    return value


def _fitted(value: str, width: int) -> str:
    value = value if len(value) <= abs(width) else value[: abs(width) - 1] + "+"
    return value.ljust(-width) if width < 0 else value.rjust(width)
