"""Runs as ATIF trajectories. The first actor's is the trajectory, and each other's is a subagent's."""

from pathlib import Path

from taskbound import __version__
from taskbound.output.files import json_text, write_text
from taskbound.results.documents import Row
from taskbound.results.foreign.dialogues import Dialogue, Made, Turn, dialogues, present
from taskbound.results.opening import Results
from taskbound_store.layout import safe_name


def write_atif(stored: Results, out: Path) -> list[Path]:
    files = []
    for run in dialogues(stored):
        files.append(out / f"{safe_name(run.facts['run_id'])}.json")
        write_text(files[-1], json_text(_trajectory(run)) + "\n")
    return files


def _trajectory(run: Dialogue) -> Row:
    run_id, turns = run.facts["run_id"], run.turns or [Turn(actor="agent", role="system", time=None)]
    steps: dict[str, list[Row]] = {turn.actor: [] for turn in turns}
    main = turns[0].actor
    for turn in turns:
        if not steps[turn.actor] and steps[main]:
            observation = steps[main][-1].setdefault("observation", {"results": []})
            observation["results"].append(
                {"subagent_trajectory_ref": [{"trajectory_id": f"{run_id}/{turn.actor}"}]}
            )
        steps[turn.actor].append(_step(turn, len(steps[turn.actor]) + 1))
    root, *others = (
        {
            "schema_version": "ATIF-v1.8",
            "session_id": run_id,
            "trajectory_id": f"{run_id}/{actor}",
            "agent": {
                "name": "taskbound" if actor == main else actor,
                "version": __version__,
                "model_name": run.model,
            },
            "steps": own,
        }
        for actor, own in steps.items()
    )
    totals = {f"total_{name}": value for name, value in _metrics(run.usage).items()}
    return root | present(
        subagent_trajectories=others or None, final_metrics=totals, extra={"taskbound": run.facts}
    )


def _step(turn: Turn, number: int) -> Row:
    step = present(step_id=number, timestamp=turn.time, source=turn.role, message=turn.text)
    if turn.role != "assistant":
        return step
    results = [_result(made, made.result) for made in turn.calls if made.result]
    return step | present(
        source="agent",
        model_name=turn.response and turn.response["resolved_model"],
        reasoning_content=turn.reasoning,
        tool_calls=list(map(_call, turn.calls)) or None,
        observation={"results": results} if results else None,
        metrics=(turn.response and _metrics(turn.response)) or None,
    )


def _call(made: Made) -> Row:
    extra = {"unparsed": made.unparsed} if made.unparsed else None
    return present(tool_call_id=made.id, function_name=made.tool, arguments=made.arguments, extra=extra)


def _result(made: Made, event: Row) -> Row:
    extra = (
        None
        if event["outcome"] == "ok"
        else {"outcome": event["outcome"], "error": event["error"] or "error"}
    )
    return present(source_call_id=made.id, content=event["text"], extra=extra)


def _metrics(used: Row) -> Row:
    """ATIF's prompt includes what was cached."""
    fresh, cached = used["input_tokens"], used["cache_read_input_tokens"]
    whole = None if fresh is None else fresh + (cached or 0) + (used["cache_creation_input_tokens"] or 0)
    return present(prompt_tokens=whole, completion_tokens=used["output_tokens"], cached_tokens=cached)
