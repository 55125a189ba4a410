"""From `sbatch`'s options and a script to jobs."""

import posixpath
import re
import shlex
from collections.abc import Callable, Mapping, Sequence

from taskbound.suites.hpc.shell.slurm.jobs import DEPENDENCIES, MAX_JOBS, QUEUE_WAIT, Cluster, Job, Work
from taskbound.suites.hpc.shell.slurm.notation import (
    DAY,
    HOUR,
    Refusal,
    duration,
    in_unit,
    kibibytes,
    listed,
    parse_options,
    seconds_of,
    stamp,
    time_of,
    whole_number,
)

# Those on the last lines are accepted, and change nothing here.
SBATCH = (
    "A|account= a|array= b|begin= D|chdir= c|cpus-per-task= d|dependency= e|error= export= H|hold J|job-name= mem= "
    "mem-per-cpu= N|nodes= n|ntasks= ntasks-per-node= open-mode= o|output= parsable p|partition= Q|quiet test-only "
    "t|time= W|wait wrap= "
    "M|clusters= comment= C|constraint= contiguous cores-per-socket= cpu-bind= cpus-per-gpu= deadline= "
    "m|distribution= x|exclude= exclusive? get-user-env? G|gpus= gpus-per-node= gpus-per-task= gres= hint= i|input= "
    "kill-on-invalid-dep= l|label L|licenses= mail-type= mail-user= mem-bind= mem-per-gpu= mincpus= mpi= nice? "
    "k|no-kill? no-requeue w|nodelist= ntasks-per-core= ntasks-per-socket= O|overcommit s|oversubscribe pty q|qos= "
    "requeue reservation= signal= sockets-per-node= threads-per-core= time-min= tmp= u|unbuffered v|verbose"
)

FAILED = "Batch job submission failed: "
_AGAINST_POLICY = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
_MEGABYTES_PER_CPU = 2048


class Submission:
    """A script with all its options, among them those of its `#SBATCH` lines."""

    def __init__(self, cluster: Cluster, script: str, options: Mapping[str, str]) -> None:
        if not script.strip():
            raise Refusal("Batch script is empty!")
        if not script.startswith("#!"):
            raise Refusal(
                "This does not look like a batch script.  The first line must start with #! followed by the path "
                "to an interpreter."
            )
        if "\r\n" in script:
            raise Refusal(
                "Batch script contains DOS line breaks (\\r\\n) instead of expected UNIX line breaks (\\n)."
            )
        self._cluster, self._script, self.options = cluster, script, options
        self.record = self._record()
        self.tasks = self._tasks()
        self._check_account()
        self.dependency = self._dependency()
        if (begin := time_of(self.options.get("begin", "now"), cluster.now)) is None:
            raise Refusal("Invalid --begin specification")
        self.eligible = max(begin, cluster.now + QUEUE_WAIT)

    def queue(self, work: Work, may_write: Callable[[str], bool]) -> list[Job]:
        """`work` has what the submitting command gives. A log with no name goes to /tmp if its folder is read-only."""
        cluster, options, job_id = self._cluster, self.options, self._cluster.new_id()
        folder = posixpath.normpath(posixpath.join(work.folder, options.get("chdir", "")))
        name = options.get("job-name") or posixpath.basename(
            work.path or ("wrap" if "wrap" in options else "sbatch")
        )
        usual = ("" if may_write(folder) else "/tmp/") + (
            "slurm-%A_%a.out" if "array" in options else "slurm-%j.out"
        )
        jobs: list[Job] = []
        for task in self.tasks:
            full_id = job_id if task is None else f"{job_id}_{task}"
            names = {
                "j": str(int(job_id) + len(jobs)),
                "A": job_id,
                "a": str(task),
                "x": name,
                "u": cluster.user,
            }
            output, error = (
                _file_name(pattern, names, folder)
                for pattern in (options.get("output", usual), options.get("error"))
            )
            own = Work(
                call=work.call,
                script=self._script,
                path=work.path,
                arguments=work.arguments,
                folder=folder,
                variables=self._exported(work.variables) | self._slurm_variables(names, work.folder, task),
                output=output,
                error=error,
                appends=options.get("open-mode") == "append",
                dependency=self.dependency,
                eligible=None if "hold" in options else self.eligible,
            )
            record = {"JobID": full_id, "JobName": name, **self.record}
            reason = "JobHeldUser" if "hold" in options else "None"
            jobs.append(Job(id=full_id, record=record, reason=reason, work=own))
        cluster.jobs |= {job.id: job for job in jobs}
        cluster.next_id += len(jobs)
        return jobs

    def _record(self) -> dict[str, str]:
        cluster, options = self._cluster, self.options
        names = listed(options.get("partition")) or [cluster.partitions[0].name]
        if not all(partitions := [cluster.partition(name) for name in names]) or not (
            partition := partitions[0]
        ):
            raise Refusal(f"invalid partition specified: {options['partition']}")
        nodes, per_task = (
            whole_number(options.get(name, "1").partition("-")[0], name)
            for name in ("nodes", "cpus-per-task")
        )
        per_node = whole_number(options.get("ntasks-per-node", "1"), "ntasks-per-node")
        cpus = per_task * whole_number(options.get("ntasks", str(nodes * per_node)), "ntasks")
        if (limit := seconds_of(options.get("time", "0"))) is None:
            raise Refusal("Invalid --time specification")
        each = kibibytes(options.get("mem-per-cpu", str(_MEGABYTES_PER_CPU)))
        if (
            memory := kibibytes(options["mem"]) if "mem" in options else each and each * cpus / nodes
        ) is None:
            raise Refusal("Invalid --mem specification")
        if (
            memory > partition.megabytes * 1024
            or nodes > len(partition.nodes)
            or cpus > partition.cpus * len(partition.nodes)
        ):
            raise Refusal(FAILED + "Requested node configuration is not available")
        own = [name for name, account in cluster.accounts.items() if cluster.user in account.users] or [
            job["Account"] for job in cluster.jobs.values() if job["User"] == cluster.user and job["Account"]
        ]
        memory = memory or partition.megabytes * 1024
        return {
            **{"User": cluster.user, "Account": options.get("account") or next(iter(own), cluster.user)},
            **{
                "Partition": partition.name,
                "State": "PENDING",
                "ExitCode": "0:0",
                "Submit": stamp(cluster.now),
            },
            **{"Start": "Unknown", "End": "Unknown", "Elapsed": "00:00:00", "NodeList": "None assigned"},
            **{
                "Timelimit": duration(limit or min(partition.limit, DAY)),
                "AllocCPUS": str(cpus),
                "NNodes": str(nodes),
            },
            "ReqMem": in_unit(memory, "M" if memory % 1024**2 else "G"),
        }

    def _check_account(self) -> None:
        cluster, record = self._cluster, self.record
        account = cluster.accounts.get(record["Account"])
        if cluster.accounts and (account is None or cluster.user not in account.users):
            raise Refusal(FAILED + "Invalid account or account/partition combination specified")
        left = (
            None
            if record["Partition"] in cluster.free_partitions
            else cluster.cpu_hours_left(record["Account"])
        )
        asked = len(self.tasks) * int(record["AllocCPUS"]) * (seconds_of(record["Timelimit"]) or 0) / HOUR
        if left is not None and asked > left:
            raise Refusal(f"AssocGrpCPUMinutesLimit\nsbatch: error: {FAILED}{_AGAINST_POLICY}")

    def _tasks(self) -> Sequence[int | None]:
        tasks: list[int] = []
        for part in listed(self.options.get("array", "").partition("%")[0]):
            if not (found := re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6})(?::([1-9][0-9]{0,5}))?)?", part)):
                raise Refusal(FAILED + "Invalid job array specification")
            tasks += range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1))[: MAX_JOBS + 1]
        if sum(job.work is not None for job in self._cluster.jobs.values()) + max(1, len(tasks)) > MAX_JOBS:
            raise Refusal(FAILED + _AGAINST_POLICY)
        return list(dict.fromkeys(tasks)) or [None]

    def _dependency(self) -> str:
        """A bare id means `afterany`."""
        text = re.sub(r"^(?=[0-9])", "afterany:", self.options.get("dependency", ""))
        for kind, *ids in (
            part.split(":") for part in re.split("[,?]", text) if part and part != "singleton"
        ):
            if (
                kind not in DEPENDENCIES
                or not ids
                or not all(self._cluster.named(one.partition("+")[0]) for one in ids)
            ):
                raise Refusal(FAILED + "Job dependency problem")
        return text

    def _exported(self, variables: Mapping[str, str]) -> dict[str, str]:
        given = self.options.get("export", "ALL").split(",")
        kept = {
            name: value
            for name, value in variables.items()
            if "ALL" in given
            or name in (*given, "PATH", "HOME", "USER", "MODULEPATH")
            or name.startswith("BASH_FUNC_")
        }
        return kept | {name: value for name, equals, value in (one.partition("=") for one in given) if equals}

    def _slurm_variables(self, names: Mapping[str, str], folder: str, task: int | None) -> dict[str, str]:
        values = {
            **{"JOB_ID": names["j"], "JOBID": names["j"], "JOB_NAME": names["x"], "SUBMIT_DIR": folder},
            **{"JOB_PARTITION": self.record["Partition"], "JOB_ACCOUNT": self.record["Account"]},
            **{"JOB_NUM_NODES": self.record["NNodes"], "CPUS_ON_NODE": self.record["AllocCPUS"]},
            **{"CPUS_PER_TASK": self.options.get("cpus-per-task"), "NTASKS": self.options.get("ntasks")},
            **({} if task is None else {"ARRAY_JOB_ID": names["A"], "ARRAY_TASK_ID": str(task)}),
        }
        return {f"SLURM_{name}": value for name, value in values.items() if value}


def from_environment(variables: Mapping[str, str], program: str) -> dict[str, str]:
    """Options such as SBATCH_ACCOUNT, which come between the command line's and the script's."""
    prefix = "SBATCH_" if program == "sbatch" else "SLURM_"
    options = {"ACCOUNT": "account", "PARTITION": "partition", "QOS": "qos", "TIMELIMIT": "time"}
    return {option: value for name, option in options.items() if (value := variables.get(prefix + name))}


def directives(script: str) -> dict[str, str]:
    """Slurm reads `#SBATCH` lines until the first command."""
    words = []
    for line in script.split("\n"):
        if line.strip() and not line.lstrip().startswith("#"):
            break
        try:
            words += (
                shlex.split(line.removeprefix("#SBATCH"), comments=True) if line.startswith("#SBATCH") else []
            )
        except ValueError:
            raise Refusal(f"Unmatched quote in the directive: {line[:200]}") from None
    options, rest = parse_options(words, SBATCH)
    if rest:
        raise Refusal(f"Invalid directive found in batch script: {rest[0]}")
    return options


def _file_name(pattern: str | None, names: Mapping[str, str], folder: str) -> str | None:
    if not pattern:
        return None
    filled = re.sub(
        r"%([0-9]?)(.)", lambda found: names.get(found[2], found[2]).zfill(int(found[1] or 0)), pattern
    )
    return posixpath.join(folder, filled)
