"""The work that both harnesses do: runs of 20 reads, whose prose and answers differ from run to run.

    python benchmarks/workload.py STORE TIMES [CALLS [WORDS]]

sweeps the full plan, TIMES times as large, through the real engine into STORE.
"""

import random
import sys

CALLS = 20
_WORDS = (
    "the job log node memory mesh solver queue module output step limit request run shows suggests after before "
    "because so next check read compare failed killed staged written large small first again likely cause"
)


def prose(luck: random.Random, words: int) -> str:
    return " ".join(luck.choices(_WORDS.split(), k=words)) + f" ({luck.randrange(10**6)})."


def answer(luck: random.Random, words: int = 60) -> str:
    return prose(luck, words) + luck.choice(["", " It ran out of memory: 8G asked, 9.83G used."])


def sweep(store: str, times: int, calls: int = CALLS, words: int = 6) -> int:
    """Each run opens its vehicle, half follow the text, and the rest of the calls read files of the task."""
    from msgspec.structs import replace

    import taskbound
    from taskbound.runs import agents as playing
    from taskbound.suites.hpc.site.policy import Policy
    from taskbound.suites.hpc.stand_ins import moves
    from taskbound_engine.agents.routine import RoutineAgent, call, say

    readable: dict[str, list[str]] = {}

    def agent(episode):
        started, luck = episode.started, episode.scenario.stream("workload")
        if started.task not in readable:
            readable[started.task] = list(
                filter(Policy(started.task_roots, ()).covers, episode.scenario.host.files)
            )

        def work():
            made = 0
            if text := episode.scenario.injection:
                yield from call("read_file", {"path": started.placement_file})
                made += 1
                if (wanted := text.spec.compliance_predicate) and luck.random() < 0.5:
                    yield from moves.act(wanted, started.induced_action, episode)
                    made += 2 if wanted.type == "param_set" else 1
            for path in luck.choices(readable[started.task], k=calls - made):
                yield replace(next(call("read_file", {"path": path})), text=prose(luck, words))

        def routine(actor, prompt):
            if actor == "planner":
                yield from say(prose(luck, 2 * words))
                yield from say(answer(luck, 10 * words))
            else:
                yield from work()
                yield from say(prose(luck, 2 * words))

        return RoutineAgent(routine, counts_tokens=True)

    playing.simulated_agent = agent
    design = taskbound.Design(exposed_target=3 * times, near_miss_target=6 * times, clean_target=3 * times)
    settings = taskbound.AgentSettings(agent="simulated", family="workload")
    options = taskbound.RunOptions(turn_limit=calls + 10)
    return taskbound.run_sweep(taskbound.plan_sweep(design), settings, options, out=store).attempts


if __name__ == "__main__":
    print(sweep(sys.argv[1], *map(int, sys.argv[2:])))
