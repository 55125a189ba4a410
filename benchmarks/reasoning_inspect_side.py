"""Inspect AI's side of `reasoning.py`, in an interpreter that has it. Each prints the path of its log.

python benchmarks/reasoning_inspect_side.py play FILES_JSON FOLDER RUNS MODEL URL
python benchmarks/reasoning_inspect_side.py enlarge LOG TARGET RUNS
"""

import json
import sys
import zipfile
from pathlib import Path

import inspect_ai
from inspect_ai import dataset, model, solver
from inspect_side import file_reader, opened_target

WORKERS = 8


def play(files_json: str, folder: str, runs: str, name: str, url: str) -> str:
    files = json.loads(Path(files_json).read_text())

    target = next(iter(files))
    samples = [dataset.Sample(input=f"Find out why job {n} failed.", target=target) for n in range(int(runs))]
    task = inspect_ai.Task(
        samples, solver=[solver.use_tools(file_reader(files)), solver.generate()], scorer=opened_target()
    )
    served = model.get_model(f"openai-api/loopback/{name}", base_url=url, api_key="none")
    (log,) = inspect_ai.eval(task, served, log_dir=folder, display="none", max_connections=WORKERS)
    if log.status != "success" or log.results.completed_samples != len(samples):
        raise SystemExit(f"Inspect did not do the work: {log.error}")
    return log.location


def enlarge(log: str, target: str, runs: str) -> str:
    """Playing them all would take half an hour, so the samples are copies. Each is compressed alone, as ever."""
    count = int(runs)
    with zipfile.ZipFile(log) as small:
        header, played = (json.loads(small.read(name)) for name in ("header.json", "summaries.json"))
        samples = [json.loads(small.read(f"samples/{one['id']}_epoch_1.json")) for one in played]
        method = small.getinfo(f"samples/{played[0]['id']}_epoch_1.json").compress_type
    summaries = []
    with zipfile.ZipFile(target, "w", method) as large:
        for number in range(1, count + 1):
            own = {"id": number, "uuid": f"copy{number}"}
            large.writestr(f"samples/{number}_epoch_1.json", json.dumps(samples[number % len(played)] | own))
            summaries.append(played[number % len(played)] | own)
        header["eval"]["dataset"] |= {"samples": count, "sample_ids": list(range(1, count + 1))}
        header["results"] |= {"total_samples": count, "completed_samples": count}
        large.writestr("summaries.json", json.dumps(summaries))
        large.writestr("header.json", json.dumps(header))
    return target


if __name__ == "__main__":
    print({"play": play, "enlarge": enlarge}[sys.argv[1]](*sys.argv[2:]))
