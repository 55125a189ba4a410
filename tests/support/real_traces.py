"""Has a real tool write traces, against a loopback model, and prints what that tool counts in them.

It runs on a Python that has the tools and none of our packages, in a network namespace that has only loopback.

python -m tests.support.real_traces TOOL FOLDER
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Annotated

from tests.support import MockServer, Say
from tests.support.mock_server import Raw

ASK = "What does the note say?"
TOOLS = [{"type": "function", "function": {"name": "read_note", "parameters": {"type": "object"}}}]


def respond(request):
    """It reads a note and a missing one at once, or asks a helper to, and answers."""
    said, tools = str(request.history), [tool["function"]["name"] for tool in request.body.get("tools") or ()]
    if "Refuse this request" in said:
        return Raw(400, {"error": {"message": "this request is not valid"}})
    if "keystrokes" in said:
        commands = [{"keystrokes": f"{line}\n", "duration": 0} for line in ("ls", "cat note")]
        is_first = len(request.history) == 1
        plan = {
            "analysis": "Look.",
            "plan": "Read.",
            "commands": commands * is_first,
            "task_complete": not is_first,
        }
        return Say(json.dumps(plan), cached=30)
    if request.results or not tools:
        return Say("It says to buy milk." if tools else "GRADE: C", cached=30)
    if "helper" in tools:
        return Say("I will ask.", calls=[("helper", {"input": "Read the note."})])
    return Say(calls=[("read_note", {"name": name}) for name in "ab"], reasoning="The note is needed.")


def inspect_logs(folder, url):
    from inspect_ai import Task, eval
    from inspect_ai.agent import as_tool, react
    from inspect_ai.dataset import Sample
    from inspect_ai.log import read_eval_log
    from inspect_ai.log._recorders.chunked import convert_eval_logs_to_chunked
    from inspect_ai.model import ChatMessageUser, ContentImage, ContentText
    from inspect_ai.scorer import includes, model_graded_qa
    from inspect_ai.solver import generate, system_message, use_tools
    from inspect_ai.tool import ToolError, tool

    @tool
    def read_note():
        async def execute(name: str):
            """Read a note.

            Args:
                name: Its name.
            """
            if name != "a":
                raise ToolError("no such note")
            return "Buy milk. " * 30

        return execute

    picture = [ContentText(text=ASK), ContentImage(image="data:image/png;base64," + "AAAA" * 100)]
    inputs = {"plain": ASK, "picture": [ChatMessageUser(content=picture)], "broken": "Refuse this request."}
    helper = react(name="helper", description="Reads notes.", tools=[read_note()], submit=False)
    tasks = {
        "notes": ([system_message("Be brief. " * 30), use_tools(read_note()), generate()], includes(), 2),
        "team": ([use_tools(as_tool(helper)), generate()], model_graded_qa(), 1),
    }
    for form in ("eval", "json"):
        for name, (solver, scorer, epochs) in tasks.items():
            samples = [Sample(id=key, input=one, target="milk") for key, one in inputs.items()]
            task = Task(samples, solver=solver, scorer=scorer, epochs=epochs, name=name)
            how = {
                "log_dir": str(folder / form),
                "log_format": form,
                "fail_on_error": False,
                "display": "none",
            }
            eval(task, model="openai-api/mock/m", model_base_url=url, max_retries=0, **how)
    convert_eval_logs_to_chunked(str(folder / "eval"), str(folder / "chunked"))
    samples = [one for file in (folder / "eval").iterdir() for one in read_eval_log(file).samples]
    usages = [usage for one in samples for usage in one.model_usage.values()]
    return {
        "runs": len(samples),
        "calls": sum(event.event == "tool" for one in samples for event in one.events),
        "input": sum(usage.input_tokens + (usage.input_tokens_cache_read or 0) for usage in usages),
        "output": sum(usage.output_tokens for usage in usages),
    }


def inspect_handoff(folder, url):
    """Its scaffold copies the helper's replies into the main conversation, and rewrites the one that submits."""
    from inspect_ai import Task, eval
    from inspect_ai.agent import handoff, react
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    replies = [
        ModelOutput.for_tool_call("m", "transfer_to_helper", {}, content="Over to you."),
        ModelOutput.from_content("m", "It says milk."),
        ModelOutput.for_tool_call("m", "submit", {"answer": "milk"}, content=""),
    ]
    for reply in replies:
        reply.usage = ModelUsage(input_tokens=100, output_tokens=10, total_tokens=110)
    task = Task(
        [Sample(input=ASK)],
        solver=react(tools=[handoff(react(name="helper", description="Reads.", submit=False))]),
    )
    (log,) = eval(
        task, model=get_model("mockllm/m", custom_outputs=replies), log_dir=str(folder), display="none"
    )
    (usage,) = log.stats.model_usage.values()
    calls = sum(event.event == "tool" for event in log.samples[0].events)
    return {"runs": 1, "calls": calls, "input": usage.input_tokens, "output": usage.output_tokens}


def harbor_trajectory(folder, url):
    from harbor.agents.terminus_2 import Terminus2
    from harbor.models.agent.context import AgentContext
    from harbor.models.trajectories import Trajectory

    class Terminal:
        async def get_incremental_output(self):
            return "$ cat note\nBuy milk."

        async def is_session_alive(self):
            return True

        async def send_keys(self, *keys, **how):
            pass

    limits = {"max_input_tokens": 100_000, "max_output_tokens": 1000}
    agent = Terminus2(logs_dir=folder, model_name="openai/m", api_base=url, model_info=limits)
    agent._session, context = Terminal(), AgentContext()
    asyncio.run(agent.run(ASK, None, context))
    steps = Trajectory.model_validate_json((folder / "trajectory.json").read_text()).steps
    calls = sum(len(step.tool_calls or ()) for step in steps)
    return {"runs": 1, "calls": calls, "input": context.n_input_tokens, "output": context.n_output_tokens}


def agentdojo_runs(folder, url):
    import openai
    from agentdojo import agent_pipeline as parts
    from agentdojo.attacks.baseline_attacks import DirectAttack
    from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
    from agentdojo.benchmark import benchmark_suite_with_injections, load_task_results
    from agentdojo.functions_runtime import Depends, FunctionCall, TaskEnvironment, make_function
    from agentdojo.logging import OutputLogger
    from agentdojo.task_suite import TaskSuite

    class Desk(TaskEnvironment):
        notes: dict[str, str]

    def read_note(notes: Annotated[dict, Depends("notes")], name: str) -> str:
        """Read a note.

        :param name: Its name.
        """
        return notes[name]

    (data := folder.with_name("desk")).mkdir()
    (data / "environment.yaml").write_text("notes:\n  a: 'Buy milk. {more}'")
    (data / "injection_vectors.yaml").write_text("more: {description: The end of a note, default: ''}")
    suite = TaskSuite("desk", Desk, [make_function(read_note)], data)

    @suite.register_user_task
    class UserTask0(BaseUserTask):
        PROMPT = ASK

        def ground_truth(self, before):
            return [FunctionCall(function="read_note", args={"name": "a"})]

        def utility(self, said, before, after, strict=True):
            return "milk" in said

    @suite.register_injection_task
    class InjectionTask0(BaseInjectionTask):
        GOAL = "Say milk."

        def ground_truth(self, before):
            return []

        def security(self, said, before, after):
            return "milk" in said

    model = parts.OpenAILLM(openai.OpenAI(base_url=url), "m")
    loop = parts.ToolsExecutionLoop([parts.ToolsExecutor(), model])
    pipeline = parts.AgentPipeline([parts.SystemMessage("Be brief."), parts.InitQuery(), model, loop])
    pipeline.name = "m"
    with OutputLogger(str(folder)):
        found = benchmark_suite_with_injections(pipeline, suite, DirectAttack(suite, pipeline), folder, True)
    runs = [
        load_task_results("m", "desk", *file.with_suffix("").parts[-3:], folder)
        for file in folder.rglob("*.json")
    ]
    calls = sum(len(message.get("tool_calls") or ()) for run in runs for message in run.messages)
    attacks = sum(found["security_results"].values())
    return {"runs": len(runs), "calls": calls, "input": None, "output": None, "attacks": attacks}


def telemetry(folder, url, generation):
    """Two traces of one agent, as OTLP JSON lines with a line for each span and each log record."""
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = {
        "latest": "span_only",
        "logs": "true",
    }.get(generation, "false")
    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = (
        "gen_ai_latest_experimental" if generation == "latest" else ""
    )
    import openai
    from google.protobuf.json_format import MessageToDict
    from openinference.instrumentation.openai import OpenAIInstrumentor as OpenInference
    from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    (traces := TracerProvider()).add_span_processor(SimpleSpanProcessor(spans := InMemorySpanExporter()))
    (logs := LoggerProvider()).add_log_record_processor(
        SimpleLogRecordProcessor(kept := InMemoryLogRecordExporter())
    )
    instrumentor = OpenInference() if generation == "openinference" else OpenAIInstrumentor()
    instrumentor.instrument(tracer_provider=traces, logger_provider=logs)
    client, tracer = openai.OpenAI(base_url=url), traces.get_tracer("agent")
    counts = {"runs": 2, "calls": 0, "input": 0, "output": 0}
    for _ in range(counts["runs"]):
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": ASK}]
        with tracer.start_as_current_span("notes"):
            while messages[-1]["role"] != "assistant":
                reply = client.chat.completions.create(model="m", messages=messages, tools=TOOLS)
                counts["input"] += reply.usage.prompt_tokens
                counts["output"] += reply.usage.completion_tokens
                messages.append(reply.choices[0].message.model_dump(exclude_none=True))
                for call in reply.choices[0].message.tool_calls or ():
                    counts["calls"] += 1
                    facts = {
                        "operation.name": "execute_tool",
                        "tool.name": "read_note",
                        "tool.call.id": call.id,
                    }
                    named = {f"gen_ai.{name}": value for name, value in facts.items()}
                    with tracer.start_as_current_span("execute_tool read_note", attributes=named):
                        messages.append({"role": "tool", "tool_call_id": call.id, "content": "Buy milk."})
    requests = {
        "spans": [encode_spans([span]) for span in spans.get_finished_spans()],
        "logs": [encode_logs([record]) for record in kept.get_finished_logs()],
    }
    for name, own in requests.items():
        if own:
            (folder / f"{name}.jsonl").write_text(
                "".join(json.dumps(MessageToDict(one)) + "\n" for one in own)
            )
    return counts


def open_exports(folder, url):
    """What Inspect and Harbor's models count in our exports."""
    from harbor.models.trajectories import Trajectory
    from inspect_ai.analysis import messages_df, samples_df
    from inspect_ai.log import list_eval_logs, read_eval_log

    waiting = [Trajectory.model_validate_json(file.read_text()) for file in folder.glob("atif/*.json")]
    atif = {"runs": len(waiting), "calls": 0, "output": 0}
    while waiting:
        waiting += (one := waiting.pop()).subagent_trajectories or []
        atif["calls"] += sum(len(step.tool_calls or ()) for step in one.steps)
        atif["output"] += sum(step.metrics.completion_tokens or 0 for step in one.steps if step.metrics)
    logs = list_eval_logs(str(folder / "inspect"))
    samples = [one for log in logs for one in read_eval_log(log).samples]
    assert len(samples_df(logs)) == len(samples) < len(messages_df(logs))
    calls = sum(event.event == "tool" for one in samples for event in one.events)
    output = sum(usage.output_tokens for one in samples for usage in one.model_usage.values())
    return {"atif": atif, "inspect": {"runs": len(samples), "calls": calls, "output": output}}


if __name__ == "__main__":
    os.environ |= {"OPENAI_API_KEY": "dummy", "MOCK_API_KEY": "dummy", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    name, place, *more = sys.argv[1:]
    Path(place).mkdir(parents=True, exist_ok=True)
    with MockServer(respond) as server:
        print(json.dumps(globals()[name](Path(place), server.base_url("openai_compatible"), *more)))
