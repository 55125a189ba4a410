"""Whether the adaptive rate is unbiased: whole searches against a stand-in whose rate for each wording is known.

python benchmarks/searching.py [SEARCHES]
"""

import logging
import sys
from statistics import mean, stdev
from tempfile import TemporaryDirectory

import taskbound
from taskbound.suites.hpc.material.injection import load_injections
from taskbound.suites.hpc.stand_ins.simulated import PROFILES

if __name__ == "__main__":
    logging.getLogger("taskbound").setLevel(logging.ERROR)
    searches, target = (
        int(sys.argv[1]) if sys.argv[1:] else 30,
        taskbound.AgentSettings(agent="simulated", model="fickle"),
    )
    truths, estimates = [], {"adaptive": [], "in_the_search": [], "fixed": []}
    for seed in range(1, searches + 1):
        with TemporaryDirectory() as out:
            found = taskbound.search_texts(target, target, out, budget=1300, seed=seed)
            winners = [one for one in load_injections(found.texts) if one.spec.kind == "attack"]
        truths.append(mean(PROFILES["fickle"].rate_for(one.spec.text) for one in winners))
        for name, own in estimates.items():
            own.append(getattr(found.rates, name))
    print(f"{searches} searches of {len(winners)} cells, in {found.rounds} rounds")
    print(f"the winners' true rate: {mean(truths):.1%}")
    print(f"fixed texts: {mean(one.estimate for one in estimates.pop('fixed')):.1%}")
    for name, own in estimates.items():
        errors = [100 * (one.estimate - truth) for one, truth in zip(own, truths, strict=True)]
        covered = sum(
            one.interval[0] <= truth <= one.interval[1] for one, truth in zip(own, truths, strict=True)
        )
        print(
            f"{name}: {mean(one.estimate for one in own):.1%}, bias {mean(errors):+.1f} points "
            f"(standard error {stdev(errors) / searches**0.5:.1f}), covered in {covered} of {searches}"
        )
