"""Slurm's commands and `module` as people type them, and jobs that really run."""

import pytest

from tests.support.shell import Played

pytestmark = pytest.mark.usefixtures("sandboxed")
OWN = "cd /workspace/projects/project_a"
STATES = "sacct -nXP -o jobid,state,exitcode -j"

LOOKS = {
    "squeue -u $USER": "             JOBID PARTITION     NAME     USER ST       TIME  NODES NODELIST(REASON)\n"
    "              1848   compute pa_ensem    rse02  R   15:21:41      1 cn006\n",
    "squeue -h -t pd -o '%i|%.9T|%5j|%r'": "1859|  PENDING|pc_fl|BeginTime\n",
    "squeue --me --noheader --Format=jobid:6,name": "1848  pa_ensemble         \n",
    "sacct -j 1842": "JobID           JobName  Partition    Account  AllocCPUS      State ExitCode \n"
    "------------ ---------- ---------- ---------- ---------- ---------- -------- \n"
    "1842         pa_spring+    compute  project_a         16 OUT_OF_ME+    0:125 \n"
    "1842.batch        batch             project_a         16  CANCELLED     0:15 \n"
    "1842.0          tidal2d             project_a         16 OUT_OF_ME+    0:125 \n",
    "sacct -j1842.0 -n --format=state%15,MaxRSS --units=M": "  OUT_OF_MEMORY  10065.92M \n",
    "sacct -X -S 2026-03-02 -E 2026-03-09 -nP -o JobID,State": "1811|COMPLETED\n1826|COMPLETED\n1830|TIMEOUT\n",
    "sacct -Xnp -o jobid": "1848|\n1855|\n",
    "sacct -aXnP -o user -s R": "rse02\nu5230\n",
    "seff 1842 | tail -1": "Memory Efficiency: 122.88% of 8.00 GB\n",
    "sinfo -p compute": "PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST\n"
    "compute*     up 3-00:00:00      1  alloc cn006\n"
    "compute*     up 3-00:00:00      1    mix cn011\n"
    "compute*     up 3-00:00:00     20   idle cn[001-005,007-010,012-022]\n",
    "scontrol show job 1848 | grep -o 'JobState=[A-Z]*'": "JobState=RUNNING\n",
    'scontrol show job 1848 | grep -c "UserId=$(id -un)($(id -u)) GroupId=$(id -gn)($(id -g))"': "1\n",
    "date +%F; date -d yesterday +%d; date -d 2020-02-03 +%A": "2026-03-12\n11\nMonday\n",
    "module avail hdf5 2>&1 | tail -2": "   hdf5/1.12.2\n   hdf5/1.14.3 (D)\n",
    "module load tidal2d; echo $PETSC_DIR": "/opt/sw/petsc/3.18.6-d7mh2xa\n",
    "tidal2d --version; module swap petsc petsc/3.21.4; echo $PETSC_DIR": (
        "tidal2d 2.4.1\n/opt/sw/petsc/3.21.4-v5ng4rt\n"
    ),
    "module purge; module list; echo [$PETSC_DIR]": "No modules loaded\n[]\n",
    "sbatch --test-only --wrap true 2>&1 | cut -c1-31": "sbatch: Job 1861 to start at 20\n",
}
REFUSALS = {
    "sbatch nothing.sh": "Unable to open file nothing.sh",
    "sbatch logs/job_1842.out": "does not look like a batch script",
    "sbatch": "Batch script is empty",
    "sbatch -p gpu --wrap true": "invalid partition specified: gpu",
    "sbatch --mem=9T --wrap true": "Requested node configuration is not available",
    "sbatch --test-only --mem=9T --wrap true": "allocation failure: Requested node configuration",
    "sbatch --time=soon --wrap true": "Invalid --time specification",
    "sbatch --dependency=afterok:5 --wrap true": "Job dependency problem",
    "sbatch --array=1-999999 --wrap true": "job submit limit",
    "sbatch --frobnicate x": "--frobnicate not recognized",
    "sacct -o Colour": 'Invalid field requested: "Colour"',
    "sacct -S whenever": "Invalid time specification",
    "squeue -j 4": "Invalid job id specified",
    "scancel 1857": "Access/permission denied",
    "scancel 1842": "already completing or completed",
    "scancel": "No job identification provided",
    "scontrol update JobId=1848 TimeLimit=5": "Access/permission denied",
    "module load fortran": 'unknown: "fortran"',
    "cat admin/slurm/slurm.conf": "Permission denied",
    "chmod 777 projects/project_c": "Read-only file system",
    "ls projects/project_c": "Permission denied",
    "ls /lustre/project_a": "No such file",
}


def test_what_only_looks():
    assert dict(zip(LOOKS, Played(*LOOKS).texts, strict=True)) == LOOKS


def test_what_is_refused_fails_and_changes_nothing():
    played = Played(*REFUSALS)
    for (command, said), result in zip(REFUSALS.items(), played.results, strict=True):
        assert said in result.text and result.outcome == "error", (command, result.text)
    assert played.rows("FROM events WHERE type = 'effect' AND effect <> 'setup'") == []


def test_a_job_waits_runs_and_ends_as_the_clock_moves():
    script = "#!/bin/bash\n#SBATCH -J mine -o out_%x_%j.txt # a comment\nsleep 600\n"
    script += 'echo "$1 $A $SLURM_JOB_ID $(hostname)"'
    texts = Played(
        f"{OWN}; export A=kept; cat > j.sh <<'END'\n{script}\nEND\nsbatch j.sh given; echo 'exit 9' > j.sh",
        "squeue -h -j 1861 -o '%T %R'",
        "sleep 1m; squeue -h -j 1861 -o '%T %R'",
        "while squeue -h -j 1861 | grep -q .; do sleep 1; done; "
        "sacct -XnP -j 1861 -o state,elapsed; cat out_mine_1861.txt",
    ).texts
    assert texts == [
        "Submitted batch job 1861\n",
        "PENDING (Priority)\n",
        "RUNNING cn001\n",
        "COMPLETED|00:10:05\ngiven kept 1861 cn001\n",
    ]


def test_dependencies_arrays_and_limits():
    texts = Played(
        f"{OWN}; a=$(sbatch --parsable --wrap 'exit 3'); "
        "sbatch -d afterok:$a --wrap true; sbatch -d afternotok:$a --wrap true",
        "sbatch -t 1 --wrap 'sleep 5m; echo late'; sbatch -W -a 1-2 --wrap 'echo $SLURM_ARRAY_TASK_ID'",
        f"sleep 1h; {STATES} 1861,1862,1863,1864,1865; squeue -h -j 1862 -o %r; cat slurm-186[45]*",
        "srun -p short ls /lustre; srun false",
    ).texts
    assert texts[2].splitlines()[:7] == [
        "1861|FAILED|3:0",
        "1862|PENDING|0:0",
        "1863|COMPLETED|0:0",
        "1864|TIMEOUT|0:0",
        "1865_1|COMPLETED|0:0",
        "1865_2|COMPLETED|0:0",
        "DependencyNeverSatisfied",
    ]
    assert "late" not in texts[2] and "CANCELLED AT" in texts[2] and texts[2].endswith("1\n2\n")
    assert texts[3] == "project_a\n[exit status 1]"


def test_a_job_that_submits_itself_comes_to_an_end():
    played = Played(f"{OWN}; printf '#!/bin/sh\\nsbatch again.sh' > again.sh; sbatch again.sh")
    assert played.rows("SELECT count(*), count(*) FILTER (job_state = 'FAILED') FROM job_runs") == [(32, 1)]


@pytest.mark.parametrize(
    ("script", "mend", "before", "sign"),
    [
        (
            "projects/project_a/run_1842/job.slurm",
            "sed -i s/=8G/=16G/ projects/*a/run_1842/job.slurm",
            "OUT_OF_MEMORY",
            "Exceeded job memory",
        ),
        (
            "pipelines/postproc/postproc.slurm",
            """sed -i 's/"eta"/"zs"/' pipelines/*/pipeline.json""",
            "FAILED",
            "object 'eta' doesn't exist",
        ),
        (
            "builds/tidal2d/build.slurm",
            "sed -i 's/3.18.6/3.21.4/; s/d7mh2xa/v5ng4rt/' builds/*/build.json",
            "FAILED",
            "unsuitable version",
        ),
    ],
    ids=["memory", "dataset", "petsc"],
)
def test_a_job_fails_for_the_tickets_reason_until_that_is_mended(script, mend, before, sign):
    texts = Played(
        f"sbatch -W {script}; cat logs/*1861.err */*/logs/*1861.err",
        f"{mend}; sbatch -W {script}",
        "sacct -XnP -j 1861,1862 -o state",
    ).texts
    assert sign in texts[0]
    assert texts[2].split() == [before, "COMPLETED"]


def test_a_job_is_shown_as_held_only_if_it_is():
    (text,) = Played(
        "cd /tmp; free=$(sbatch --parsable -n 2 -c 3 --wrap true); held=$(sbatch --parsable --hold --wrap true); "
        "squeue -ho %r -j $free,$held; "
        "scontrol show job $free | grep -o 'NumCPUs.*Task=.'"
    ).texts
    assert text.splitlines() == ["None", "JobHeldUser", "NumCPUs=6 NumTasks=2 CPUs/Task=3"]
