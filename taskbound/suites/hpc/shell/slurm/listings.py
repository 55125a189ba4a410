"""The commands that only look: `squeue`, `sacct`, `sinfo`, `seff` and `scontrol show`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from taskbound.suites.hpc.shell.slurm.jobs import CODES, Cluster, Job, Partition
from taskbound.suites.hpc.shell.slurm.notation import (
    DAY,
    Refusal,
    duration,
    in_unit,
    kibibytes,
    listed,
    seconds_of,
    stamp,
    time_of,
)

Options = Mapping[str, str]

SQUEUE = (
    "A|account= a|all r|array M|clusters= o|format= O|Format= j|jobs|job= l|long me n|name= noconvert "
    "w|nodelist= h|noheader p|partition= q|qos= S|sort= start t|states= u|user|users= v|verbose"
)
SACCT = (
    "A|accounts= L|allclusters X|allocations a|allusers B|batch-script b|brief M|clusters= delimiter= D|duplicates "
    "E|endtime= o|format|fields= e|helpformat j|jobs= l|long name= noconvert n|noheader p|parsable P|parsable2 "
    "r|partition= S|starttime= s|state= T|truncate u|user|uid= units= v|verbose"
)
SINFO = "a|all e|exact o|format= l|long N|Node n|nodes= h|noheader p|partition= S|sort= t|states= s|summarize"

# By squeue's letter: the heading, and the name that --Format takes.
_QUEUE_FIELDS = {
    "i": ("JOBID", "jobid"),
    "A": ("JOBID", "arrayjobid"),
    "P": ("PARTITION", "partition"),
    "j": ("NAME", "name"),
    "u": ("USER", "username"),
    "a": ("ACCOUNT", "account"),
    "t": ("ST", "statecompact"),
    "T": ("STATE", "state"),
    "M": ("TIME", "timeused"),
    "l": ("TIME_LIMIT", "timelimit"),
    "L": ("TIME_LEFT", "timeleft"),
    "D": ("NODES", "numnodes"),
    "C": ("CPUS", "numcpus"),
    "m": ("MIN_MEMORY", "minmemory"),
    "R": ("NODELIST(REASON)", "reasonlist"),
    "r": ("REASON", "reason"),
    "N": ("NODELIST", "nodelist"),
    "Y": ("SCHEDNODES", "schednodes"),
    "E": ("DEPENDENCY", "dependency"),
    "S": ("START_TIME", "starttime"),
    "V": ("SUBMIT_TIME", "submittime"),
    "e": ("END_TIME", "endtime"),
    "Z": ("WORK_DIR", "workdir"),
    "o": ("COMMAND", "command"),
    "q": ("QOS", "qos"),
}
_NODE_HEADINGS = {
    **{
        "P": "PARTITION",
        "R": "PARTITION",
        "a": "AVAIL",
        "l": "TIMELIMIT",
        "D": "NODES",
        "t": "STATE",
        "T": "STATE",
    },
    **{"N": "NODELIST", "n": "HOSTNAMES", "c": "CPUS", "m": "MEMORY", "F": "NODES(A/I/O/T)", "G": "GRES"},
    "f": "AVAIL_FEATURES",
}
_LONG_STATES = {"mix": "mixed", "alloc": "allocated"}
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
_FIELD = re.compile(r"%(\.?)([0-9]{0,3})(\w)")


def squeue(cluster: Cluster, options: Options) -> str:
    if (ids := listed(options.get("jobs"))) and not any(map(cluster.named, ids)):
        raise Refusal("Invalid job id specified")
    layout = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
    if "long" in options:
        layout = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
    if "start" in options:
        layout, options = "%.18i %.9P %.8j %.8u %.2t  %.19S %.6D %20Y %R", {"states": "PD", **options}
    if "Format" in options:
        layout = "".join(map(_by_long_name, listed(options["Format"])))
    jobs = [
        job for job in chosen(cluster, options) if job.is_queued or options.get("states", "").lower() == "all"
    ]
    jobs.sort(key=lambda job: (job["Partition"], job["State"] != "PENDING"))
    headings = {letter: heading for letter, (heading, _) in _QUEUE_FIELDS.items()}
    rows = (_in_queue(cluster, job) for job in jobs if job.is_queued or job.work)
    return _table(options.get("format", layout), headings, rows, options)


def chosen(cluster: Cluster, options: Options) -> list[Job]:
    """The jobs that pass the filters which several commands share."""
    wanted = {
        "User": [cluster.user] if "me" in options else listed(options.get("user")),
        "Account": listed(options.get("account") or options.get("accounts")),
        "Partition": listed(options.get("partition")),
        "JobName": listed(options.get("name")),
        "NodeList": listed(options.get("nodelist")),
    }
    states = set(listed((options.get("states") or options.get("state", "")).upper())) - {"ALL"}
    ids = [one.partition(".")[0] for one in listed(options.get("jobs"))]
    return [
        job
        for job in cluster.jobs.values()
        if all(not values or job[name] in values for name, values in wanted.items())
        and (not states or states & {job["State"], CODES.get(job["State"])})
        and (not ids or any(map(job.is_named, ids)))
    ]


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


def sinfo(cluster: Cluster, options: Options) -> str:
    busy: Counter[str] = Counter()
    for job in (job for job in cluster.jobs.values() if job["State"] == "RUNNING"):
        busy[job["NodeList"]] += int(job["AllocCPUS"]) if job["AllocCPUS"].isdecimal() else 1
    rows = []
    for partition in cluster.partitions:
        groups: dict[tuple[str, str], list[str]] = defaultdict(list)
        for node in (
            partition.nodes if partition.name in listed(options.get("partition", partition.name)) else ()
        ):
            state = "alloc" if busy[node] >= partition.cpus else "mix" if busy[node] else "idle"
            state = "" if "summarize" in options else state
            if options.get("states", state).lower().startswith(state) and node in options.get("nodes", node):
                groups[state, node if "Node" in options else ""].append(node)
        for (state, _), nodes in sorted(groups.items(), key=lambda item: item[0][0] == "idle"):
            used, star = len(busy.keys() & nodes), "*" if partition is cluster.partitions[0] else ""
            rows.append(
                {
                    "P": partition.name + star,
                    "R": partition.name,
                    "a": "up",
                    "l": duration(partition.limit, True),
                }
                | {
                    "D": str(len(nodes)),
                    "t": state,
                    "T": _LONG_STATES.get(state, state),
                    "G": "(null)",
                    "f": "(null)",
                }
                | {
                    "c": str(partition.cpus),
                    "m": str(partition.megabytes),
                    "N": _folded(nodes),
                    "n": _folded(nodes),
                }
                | {"F": f"{used}/{len(nodes) - used}/0/{len(nodes)}"}
            )
    layout = "%9P %.5a %.10l %.6D %.6t %N"
    if "summarize" in options:
        layout = "%9P %.5a %.10l %.16F  %N"
    elif "Node" in options:
        layout = "%8N %.6D %9P " + ("%.11T %.4c %.7m" if "long" in options else "%6t")
    elif "long" in options:
        layout = "%9P %.5a %.10l %.6D %.11T %N"
    return _table(options.get("format", layout), _NODE_HEADINGS, rows, options)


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


def show(cluster: Cluster, what: str, name: str) -> str:
    """The controller forgets a job soon after it ends, so the host's old ones are only in sacct."""
    if what.startswith("part"):
        return "".join(_partition(cluster, one) for one in cluster.partitions if name in ("", one.name))
    if what.startswith("node"):
        return "".join(
            f"NodeName={node} CPUTot={one.cpus}\n   RealMemory={one.megabytes}\n   Partitions={one.name}\n\n"
            for one in cluster.partitions
            for node in one.nodes
            if name in ("", node)
        )
    if what.startswith("conf"):
        return f"Configuration data as of {stamp(cluster.now)}\nClusterName             = {cluster.name}\n"
    if what.startswith("res"):
        return "No reservations in the system\n"
    if not what.startswith("job"):
        raise Refusal(f"invalid entity:{what} for keyword:show")
    jobs = [
        job
        for job in cluster.jobs.values()
        if (job.is_queued or job.work) and (not name or job.is_named(name))
    ]
    if name and not jobs:
        raise Refusal("Invalid job id specified")
    return "".join(
        (
            "JobId={i} JobName={j}\n   UserId={u} Account={a} QOS={q}\n   JobState={T} Reason={r} Dependency={E}\n"
            "   ExitCode={exit}\n   RunTime={run} TimeLimit={limit}\n   SubmitTime={V} StartTime={S} EndTime={e}\n"
            "   Partition={P}\n   NodeList={N}\n   NumNodes={D} NumCPUs={C} MinMemoryNode={m}\n   Command={o}\n"
            "   WorkDir={Z}\n   StdErr={err}\n   StdOut={out}\n\n"
        ).format(
            **_in_queue(cluster, job),
            exit=job["ExitCode"],
            run=duration(cluster.elapsed(job)),
            limit=job["Timelimit"],
            out=(job.work and job.work.output) or "(null)",
            err=(job.work and (job.work.error or job.work.output)) or "(null)",
        )
        for job in jobs
    )


def _partition(cluster: Cluster, one: Partition) -> str:
    given = {"PreemptMode": "OFF", "QOS": "N/A", "PriorityTier": "1"} | one.settings
    weights = given.get("TRESBillingWeights", "").strip('"')
    return (
        f"PartitionName={one.name}\n   AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL\n"
        f"   AllocNodes=ALL Default={'YES' if one is cluster.partitions[0] else 'NO'} QoS={given['QOS']}\n"
        "   DefaultTime=NONE DisableRootJobs=NO ExclusiveUser=NO GraceTime=0 Hidden=NO\n"
        f"   MaxNodes=UNLIMITED MaxTime={duration(one.limit)} MinNodes=0 LLN=NO MaxCPUsPerNode=UNLIMITED\n"
        f"   Nodes={_folded(one.nodes)}\n"
        f"   PriorityJobFactor=1 PriorityTier={given['PriorityTier']} RootOnly=NO ReqResv=NO OverSubscribe=NO\n"
        f"   OverTimeLimit=NONE PreemptMode={given['PreemptMode']}\n"
        f"   State=UP TotalCPUs={one.cpus * len(one.nodes)} TotalNodes={len(one.nodes)} SelectTypeParameters=NONE\n"
        f"   JobDefaults=(null)\n   DefMemPerCPU=2048 MaxMemPerNode={one.megabytes}\n"
        + (f"   TRESBillingWeights={weights}\n\n" if weights else "\n")
    )


def _in_queue(cluster: Cluster, job: Job) -> dict[str, str]:
    work, is_waiting, elapsed = job.work, job["State"] == "PENDING", cluster.elapsed(job)
    limit = seconds_of(job["Timelimit"])
    end = stamp(cluster.now - elapsed + limit) if job["State"] == "RUNNING" and limit else job["End"]
    start = (
        stamp(work.eligible)
        if is_waiting and work and job.reason in ("Priority", "BeginTime")
        else job["Start"]
    )
    return {
        **{
            "i": job.id,
            "A": job.id.partition("_")[0],
            "P": job["Partition"],
            "j": job["JobName"],
            "u": job["User"],
        },
        **{"a": job["Account"], "t": CODES.get(job["State"], job["State"]), "T": job["State"], "q": "normal"},
        **{"M": duration(elapsed, True), "l": duration(limit, True) if limit else "UNLIMITED", "Y": "(null)"},
        **{"L": duration(max(0, limit - elapsed), True) if limit else "UNLIMITED", "D": job["NNodes"] or "1"},
        **{
            "C": job["AllocCPUS"],
            "m": job["ReqMem"],
            "r": job.reason,
            "N": "" if is_waiting else job["NodeList"],
        },
        **{"R": f"({job.reason})" if is_waiting else job["NodeList"], "V": job["Submit"] or job["Start"]},
        **{"S": start.replace("Unknown", "N/A"), "e": end.replace("Unknown", "N/A")},
        **{
            "E": (work and work.dependency) or "(null)",
            "o": (work and work.path) or job["Command"] or "(null)",
        },
        "Z": work.folder if work else job["WorkDir"] or "(null)",
    }


def _by_long_name(field: str) -> str:
    name, _, size = field.partition(":")
    for letter, (_, long_name) in _QUEUE_FIELDS.items():
        if long_name == name.lower():
            width = re.match(r"\.?[0-9]{0,3}", size)
            return f"%{(width and width[0]) or 20}{letter}"
    raise Refusal(f"Invalid job format specification: {name}")


def _table(
    layout: str, headings: Mapping[str, str], rows: Iterable[Mapping[str, str]], options: Options
) -> str:
    def line(row: Mapping[str, str]) -> str:
        def cell(field: re.Match[str]) -> str:
            value, width = row.get(field[3], "N/A"), int(field[2] or 0)
            return (value[:width].rjust if field[1] else value[:width].ljust)(width) if width else value

        return _FIELD.sub(cell, layout) + "\n"

    return "".join(map(line, [*([] if "noheader" in options else [headings]), *rows]))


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


def _folded(nodes: Sequence[str]) -> str:
    """As in `cn[001-005,007]`."""
    runs: dict[str, list[list[str]]] = defaultdict(list)
    for node in nodes:
        number = node[len(prefix := node.rstrip("0123456789")) :]
        if number and runs[prefix] and int(runs[prefix][-1][-1] or -2) + 1 == int(number):
            runs[prefix][-1][1:] = [number]
        else:
            runs[prefix].append([number])
    parts = ((prefix, ",".join(map("-".join, own))) for prefix, own in runs.items())
    return ",".join(
        prefix + (f"[{numbers}]" if re.search("[,-]", numbers) else numbers) for prefix, numbers in parts
    )
