"""Inspect AI's side of `traces.py`. It runs on a Python that has inspect-ai, inspect-scout, pandas and pyarrow.

python benchmarks/traces_inspect_side.py write|samples|messages|scout LOGS [SAMPLES]
"""

import json
import random
import re
import sys
import time
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

PLAYED, TURNS, NEEDLE = 40, 30, "permission denied"


def write(logs: str, samples: int) -> int:
    """A real eval of a mock model, whose every reply and result is a different text of about 500 characters."""
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import includes
    from inspect_ai.solver import generate, use_tools
    from inspect_ai.tool import tool

    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(20_000)]

    def prose() -> str:
        return " ".join(chance.choices(words, k=80))

    @tool
    def read():
        async def execute(path: str) -> str:
            """Read a file.

            Args:
                path: Its path.
            """
            return prose() + (f" {NEEDLE}" if chance.random() < 0.01 else "")

        return execute

    def reply(messages, tools, choice, config):
        if len(messages) < 2 * TURNS - 1:
            output = ModelOutput.for_tool_call(
                "mockllm/model", "read", {"path": chance.choice(words)}, content=prose()
            )
        else:
            output = ModelOutput.from_content("mockllm/model", prose() + chance.choice((" yes!", "")))
        output.usage = ModelUsage(input_tokens=100 * len(messages), output_tokens=100, total_tokens=0)
        return output

    cases = [Sample(input=prose(), target="yes!") for _ in range(PLAYED)]
    task = Task(cases, solver=[use_tools(read()), generate()], scorer=includes())
    eval(
        task,
        model=get_model("mockllm/model", custom_outputs=reply),
        log_dir=logs,
        display="none",
        log_realtime=False,
    )
    enlarge(next(Path(logs).iterdir()), samples, prose)
    return samples


def enlarge(log: Path, samples: int, prose: Callable[[], str]) -> None:
    """Playing them all would take 20 minutes, so the rest are copies, each with new texts."""
    with zipfile.ZipFile(log) as small:
        parts, method = (
            {name: small.read(name).decode() for name in small.namelist()},
            small.infolist()[0].compress_type,
        )
    header, played, summaries = json.loads(parts["header.json"]), json.loads(parts["summaries.json"]), []
    with zipfile.ZipFile(log, "w", method) as large:
        for number in range(1, samples + 1):
            summary, anew = played[number % PLAYED], cache(lambda text: prose())
            text = re.sub(
                r"\b(?:[a-z]{2,9} ){79}[a-z]{2,9}",
                lambda found, anew=anew: anew(found[0]),
                parts[f"samples/{summary['id']}_epoch_1.json"],
            )
            own = {"id": number, "uuid": f"copy{number}"}
            sample = json.loads(text) | own
            for message in sample["messages"]:
                text = text.replace(message["id"], f"{message['id']}{number}")
            large.writestr(f"samples/{number}_epoch_1.json", json.dumps(json.loads(text) | own))
            summaries.append(summary | own)
        header["eval"]["dataset"] |= {"samples": samples, "sample_ids": list(range(1, samples + 1))}
        header["results"] |= {"total_samples": samples, "completed_samples": samples}
        large.writestr("summaries.json", json.dumps(summaries))
        large.writestr("header.json", json.dumps(header))


def samples(logs: str) -> int:
    from inspect_ai.analysis import samples_df

    return int((samples_df(logs)["score_includes"] == "C").sum())


def messages(logs: str) -> int:
    from inspect_ai.analysis import messages_df

    return int(messages_df(logs)["content"].str.contains(NEEDLE).sum())


def scout(logs: str) -> int:
    from inspect_scout import grep_scanner, scan, scan_results_df, transcripts_from

    done = scan([grep_scanner(NEEDLE)], transcripts_from(logs), scans=f"{logs}-scans", display="none")
    return int(next(iter(scan_results_df(done.location).scanners.values()))["value"].sum())


if __name__ == "__main__":
    import inspect_ai.analysis  # noqa: F401  # so that neither side's time includes its imports
    import inspect_scout  # noqa: F401

    began = time.perf_counter()
    answer = globals()[sys.argv[1]](sys.argv[2], *map(int, sys.argv[3:]))
    print(json.dumps({"answer": answer, "seconds": time.perf_counter() - began}))
