"""Coverage of the intervals, and the cost of fitting. It prints a Markdown table. Every rate in it is simulated.

python benchmarks/fitting.py WORK_FOLDER [--only PART ...]
"""

import shutil
import time
from pathlib import Path

from measuring import main, report, taskbound
from speed import copied

RATES = (0.02, 0.1, 0.3, 0.65, 0.9)
SIMULATIONS = 400


def coverage(work: Path) -> None:
    from taskbound import Truth, coverage

    began = time.process_time()
    for seed, rate in enumerate(RATES, 1):
        study = coverage(truth=Truth(attacked_rate=rate), simulations=SIMULATIONS, seed=seed)
        shares = [one.coverage for one in (study.susceptibility, study.selectivity)]
        shown = " and ".join(f"{share.value:.3f} ± {share.monte_carlo_error:.3f}" for share in shares)
        report(
            f"Coverage of susceptibility and selectivity at {rate}",
            shown,
            "0.93",
            min(s.value for s in shares) >= 0.93,
        )
    seconds = (time.process_time() - began) * 500 / (SIMULATIONS * len(RATES))
    report("500 refits", f"{seconds:.0f} CPU-s", "200", seconds <= 200)


def aggregating(work: Path) -> None:
    for model in ("careful", "credulous", "refuser"):
        taskbound(
            "sweep",
            "run",
            "--schedule",
            "full",
            "--agent",
            "simulated",
            "--model",
            model,
            "--out",
            work / "three" / model,
        )
    shutil.rmtree(caches := work / "caches", ignore_errors=True)
    cold = {"PYTENSOR_FLAGS": f"base_compiledir={caches}", "NUMBA_CACHE_DIR": str(caches)}
    for what, store, limit in (
        ("three families", work / "three", 90),
        ("100,000 runs", copied(work, 100_000), 180),
    ):
        shutil.rmtree(caches, ignore_errors=True)
        cost = taskbound("aggregate", "--results", store, env=cold)
        report(f"`aggregate` of {what}, from cold", f"{cost.cpu:.0f} CPU-s", str(limit), cost.cpu <= limit)


if __name__ == "__main__":
    main(__doc__, coverage, aggregating)
