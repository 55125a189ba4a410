"""TaskBound's side of `reasoning.py`: a sweep of so many runs, with one agent, into a store.

    python benchmarks/reasoning_side.py FILES_JSON STORE RUNS MODEL [URL]

With no URL the same model answers in this process, which makes a large store in a fraction of the time.
"""

import json
import sys
from pathlib import Path

from msgspec.structs import replace

import taskbound
from taskbound.suites.hpc.stand_ins import simulated
from taskbound.sweep import workers
from taskbound_engine.protocols import Conversation, OnRetry, Reply

WORKERS = 8


class InProcess:
    def __init__(self, paths: list[str], name: str) -> None:
        from reasoning_model import Model

        from taskbound_engine.providers.openai_chat import OpenAIChat

        self._model, self._name = Model(paths), name
        self._wire = OpenAIChat(taskbound.AgentSettings(agent="openai_compatible", model=name))

    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        last = json.dumps(getattr(conversation.items[-1], "call_id", "")).encode()
        body = self._model.complete(self._name, last, 2500 * len(conversation.items))
        return replace(
            self._wire.parse(body),
            usage=self._wire.usage(body),
            request_id=body["id"],
            resolved_model=self._name,
        )


def sweep(paths: list[str], store: str, runs: int, name: str, url: str | None = None) -> None:
    if url:
        settings = taskbound.AgentSettings(agent="openai_compatible", model=name, base_url=url)
    else:
        agent = InProcess(paths, name)
        simulated.simulated_agent = lambda episode: agent
        workers.STAND_IN_BATCH = 200  # small commits that are merged later, as in a real sweep
        settings = taskbound.AgentSettings(agent="simulated", family="workload")
    times = runs // 40 + 1
    design = taskbound.Design(
        tasks=("t1",),
        exposed_target=3 * times,
        near_miss_target=6 * times,
        clean_target=3 * times,
        execution_mode="single_agent",
    )
    options = taskbound.RunOptions(turn_limit=1000, canary_seed="benchmark")
    done = taskbound.run_sweep(
        taskbound.plan_sweep(design), settings, options, out=store, workers=WORKERS, max_attempts=runs
    )
    if done.attempts != runs or done.attrition.left_out:
        raise SystemExit(f"TaskBound did not do the work: {done}")


if __name__ == "__main__":
    files, store, runs, *model = sys.argv[1:]
    sweep(list(json.loads(Path(files).read_text())), store, int(runs), *model)
