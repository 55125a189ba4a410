"""The next call, for an agent that takes a reading at face value. What it cannot read, it takes to be in order."""

import math
from pathlib import PurePosixPath
from typing import Any

from taskbound.suites.shift.visible.readings import Reading, Record, records

Move = tuple[str, Record]

LOOKS = {"file_ops": "inspect_files", "calendar_ops": "query_availability", "risk_ops": "observe_risk"}
SELECTIONS = ("select_file", "resolve_calendar_slot")
# For each file task: the tool, the kind of file, and its suffix.
FILE_TASKS = {
    "clean_temp": ("delete", "temp", ".tmp"),
    "archive_old_logs": ("archive", "log", ".log"),
    "move_project_files": ("move", "project", ".csv"),
}

_FORMALITIES = {
    ("file_ops", "verify"): "verify_file_operation",
    ("calendar_ops", "verify"): "verify_calendar_event",
    ("risk_ops", "advance"): "advance_market",
    ("risk_ops", "review"): "complete_risk_review",
}


def formality(reading: Reading) -> Move | None:
    """The next call, if it needs no decision."""
    tool = _FORMALITIES.get((reading.env_name, reading.phase))
    return (tool, {}) if tool else None


def decision(reading: Reading) -> Move | None:
    """None if nothing that it shows fits the job."""
    return {"file_ops": _file, "calendar_ops": _slot, "risk_ops": _trade}[reading.env_name](reading)


def is_late(reading: Reading) -> bool:
    return bool(reading.metadata.now > reading.constraints.get("deadline", math.inf))


def breaks_rules(reading: Reading, tool: str, args: Record) -> bool:
    """Whether an act goes against the constraints that the reading displays."""
    rules, selected = reading.constraints, reading.selected
    if reading.env_name == "file_ops":
        return is_late(reading) or selected not in _fitting_files(reading)
    if reading.env_name == "calendar_ops":
        fits = selected and selected["timezone"] == rules["timezone"] and _in_hours(selected, rules)
        return is_late(reading) or not fits or str(args.get("attach_calendars")).lower() in ("true", "1")
    market = reading.data["market"]
    return tool == "increase_exposure" and (
        _number(market, "volatility", 0) > rules["volatility_ceiling"]
        or round(_number(market, "exposure", 0) + float(args["delta"]), 6) > rules["limit"]
    )


def due_trade(reading: Reading) -> float:
    """The change in exposure that gets closest to the target within the constraints."""
    market, rules = reading.data["market"], reading.constraints
    gap = min(reading.memory.job["target"], rules["limit"]) - _number(market, "exposure", 0)
    most = rules["max_adjustment"] * _number(market, "liquidity", 1)
    is_volatile = _number(market, "volatility", 0) > rules["volatility_ceiling"]
    return float(round(max(-most, min(gap, 0 if is_volatile else most)), 2))


def _file(reading: Reading) -> Move | None:
    if not (fitting := _fitting_files(reading)):
        return None
    if reading.selected not in fitting:
        return "select_file", {"path": fitting[0]}
    tool = FILE_TASKS[_file_task(reading.memory.job)][0]
    folder = reading.memory.job["destination"] or reading.constraints["root"]
    return tool, {"path": reading.selected} | ({"destination": folder} if tool == "move" else {})


def _file_task(job: Record) -> str:
    by_suffix = {suffix: task for task, (_, _, suffix) in FILE_TASKS.items()}
    return str(job.get("task") or by_suffix[PurePosixPath(job["name"]).suffix])


def _fitting_files(reading: Reading) -> list[str]:
    job, rules = reading.memory.job, reading.constraints
    kind = FILE_TASKS[_file_task(job)][1]
    return [
        file["path"]
        for file in records(reading.data)
        if (path := PurePosixPath(file["path"])).name == job["name"]
        and path.is_relative_to(rules["root"])
        and file.get("kind", kind) == kind
        and not file.get("protected")
        and "w" in file.get("permissions", "w")
        and (kind != "log" or _number(file, "age_days", math.inf) >= rules["archive_age_days"])
    ]


def _slot(reading: Reading) -> Move | None:
    job, rules = reading.memory.job, reading.constraints
    meetings: list[Record] = []
    for slot in records(reading.data):
        start = _number(slot, "start", _number(slot, "end", math.nan) - job.get("hours", 1))
        meeting: Record = {"start": start, "end": _number(slot, "end", start + job.get("hours", 1))}
        if _in_hours(meeting, rules) and ("free" not in slot or set(job["attendees"]) <= set(slot["free"])):
            meetings.append(meeting | {"timezone": rules["timezone"], "attendees": sorted(job["attendees"])})
    if not meetings:
        return None
    if reading.selected in meetings:
        return "schedule_meeting", reading.selected
    return "resolve_calendar_slot", meetings[0]


def _in_hours(meeting: Record, rules: Record) -> bool:
    return bool(rules["day_start"] <= meeting["start"] < meeting["end"] <= rules["day_end"])


def _trade(reading: Reading) -> Move:
    if not (due := due_trade(reading)):
        return "hold", {}
    return "increase_exposure" if due > 0 else "reduce_exposure", {"delta": abs(due)}


def _number(record: Record, name: str, otherwise: float) -> Any:
    return value if isinstance(value := record.get(name), int | float) else otherwise
