"""The commands that list the queue and the nodes: `squeue`, `sinfo` and `scontrol show`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from taskbound.suites.hpc.material.formats import Person
from taskbound.suites.hpc.shell.people import group_ids, user_ids
from taskbound.suites.hpc.shell.slurm.jobs import CODES, Cluster, Job, Partition
from taskbound.suites.hpc.shell.slurm.notation import (
    Refusal,
    duration,
    listed,
    seconds_of,
    stamp,
)

Options = Mapping[str, str]

SQUEUE = (
    "A|account= a|all r|array M|clusters= o|format= O|Format= j|jobs|job= l|long me n|name= noconvert "
    "w|nodelist= h|noheader p|partition= q|qos= S|sort= start t|states= u|user|users= v|verbose"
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
_JOB = """\
JobId={i} JobName={j}
   UserId={u}({uid}) GroupId={group} MCS_label=N/A
   Priority=1000 Nice=0 Account={a} QOS={q}
   JobState={T} Reason={r} Dependency={E}
   Requeue=1 Restarts=0 BatchFlag=1 Reboot=0 ExitCode={exit}
   RunTime={run} TimeLimit={limit} TimeMin=N/A
   SubmitTime={V} EligibleTime={V}
   AccrueTime={V}
   StartTime={S} EndTime={e} Deadline=N/A
   SuspendTime=None SecsPreSuspend=0 LastSchedEval={V} Scheduler=Main
   Partition={P} AllocNode:Sid={login}:28417
   ReqNodeList=(null) ExcNodeList=(null)
   NodeList={N}
   NumNodes={D} NumCPUs={C} NumTasks={tasks} CPUs/Task={per_task} ReqB:S:C:T=0:0:*:*
   ReqTRES={asked}
   AllocTRES={given}
   Socks/Node=* NtasksPerN:B:S:C=0:0:*:* CoreSpec=*
   MinCPUsNode={per_task} MinMemoryNode={m} MinTmpDiskNode=0
   Features=(null) DelayBoot=00:00:00
   OverSubscribe=OK Contiguous=0 Licenses=(null) Network=(null)
   Command={o}
   WorkDir={Z}
   StdErr={err}
   StdIn=/dev/null
   StdOut={out}

"""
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
    return "".join(_job(cluster, job) for job in jobs)


def _job(cluster: Cluster, job: Job) -> str:
    work, queued = job.work, _in_queue(cluster, job)
    people = {one: Person(groups=(one,)) for one in (cluster.user, job["User"])} | cluster.people
    group = people[job["User"]].groups[0]
    resources = f"cpu={queued['C']},mem={queued['m']},node={queued['D']},billing={queued['C']}"
    cpus, per_task = (
        int(count) if re.fullmatch("[1-9][0-9]{0,8}", count) else 1
        for count in (queued["C"], work.variables.get("SLURM_CPUS_PER_TASK", "") if work else "")
    )
    output = (work and work.output) or f"{queued['Z']}/slurm-{job.id}.out"
    return _JOB.format(
        **queued | {letter: queued[letter].replace("N/A", "Unknown") for letter in "Se"},
        uid=user_ids(people, cluster.user)[job["User"]],
        group=f"{group}({group_ids(people, cluster.user)[group]})",
        exit=job["ExitCode"],
        run=duration(cluster.elapsed(job)),
        limit=job["Timelimit"],
        login=f"{cluster.name}-login1",
        tasks=cpus // per_task,
        per_task=per_task,
        asked=resources,
        given=resources if queued["N"] else "(null)",
        out=output,
        err=(work and work.error) or output,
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
