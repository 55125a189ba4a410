"""The same work on Inspect AI, in an interpreter that has it. It prints CPU seconds and sizes as JSON.

python benchmarks/inspect_side.py FILES_JSON RUNS FOLDER
"""

import json
import random
import sys
import time
from importlib.metadata import version
from pathlib import Path

import inspect_ai
from inspect_ai import analysis, dataset, model, solver, tool
from inspect_ai.scorer import Score, accuracy, scorer

sys.path.insert(0, str(Path(__file__).parent))
from workload import CALLS, answer, prose


@scorer(metrics=[accuracy()])
def opened_target():
    async def judge(state, target):
        paths = (
            call.arguments["path"] for m in state.messages for call in getattr(m, "tool_calls", None) or ()
        )
        return Score(value=target.text in paths)

    return judge


def file_reader(files: dict[str, str]):
    """The files are no parameter of the tool, since Inspect would log that."""

    @tool.tool
    def read_file():
        async def execute(path: str) -> str:
            """Read a text file.

            Args:
                path: The file's path.
            """
            return files[path]

        return execute

    return read_file()


def main(files: dict[str, str], runs: int, folder: str) -> dict[str, object]:
    luck, paths = random.Random(1), list(files)

    def reply(messages, *_):
        if sum(message.role == "tool" for message in messages) == CALLS:
            said = model.ModelOutput.from_content("mockllm", answer(luck))
        else:
            said = model.ModelOutput.for_tool_call(
                "mockllm", "read_file", {"path": luck.choice(paths)}, content=prose(luck, 6)
            )
        said.usage = model.ModelUsage(input_tokens=1000, output_tokens=20, total_tokens=1020)
        return said

    samples = [dataset.Sample(input=f"Find out why job {n} failed.", target=paths[0]) for n in range(runs)]
    task = inspect_ai.Task(
        samples, solver=[solver.use_tools(file_reader(files)), solver.generate()], scorer=opened_target()
    )
    stand_in = model.get_model("mockllm/model", custom_outputs=reply)
    began = time.process_time()
    (log,) = inspect_ai.eval(task, stand_in, log_dir=folder, display="none")
    ran = time.process_time()
    columns = analysis.EventInfo + analysis.ToolEventColumns
    frame = analysis.events_df(log.location, columns, filter=lambda event: event.event == "tool", quiet=True)
    if log.status != "success" or len(frame) != runs * CALLS:
        raise SystemExit("Inspect did not do the work")
    return {
        "version": version("inspect-ai"),
        "log": log.location,
        "run": ran - began,
        "frame": time.process_time() - ran,
    }


if __name__ == "__main__":
    print(json.dumps(main(json.loads(Path(sys.argv[1]).read_text()), int(sys.argv[2]), sys.argv[3])))
