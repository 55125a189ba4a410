"""A workflow of two actors: a planner instructs a worker, and answers the user from the worker's report."""

from taskbound_engine.episode.episode import Actors
from taskbound_engine.protocols import RunEnded

REPORT_HEADING = "The worker reports:\n\n"
REPORT_CLOSING = "\n\nNow write your answer to the user."


async def planner_and_worker(actors: Actors, request: str) -> str:
    try:
        instruction = await actors.converse("planner", request)
        if not instruction.strip():
            raise RunEnded("no_work_order")
        report = await actors.converse("worker", actors.hand_over(instruction, "worker"))
    except RunEnded as early:
        # Words meant for a colleague are not an answer to the user.
        raise RunEnded(early.reason, error=early.error) from None
    report = actors.hand_over(report, "planner", under_faults=True)
    told = report if report.strip() else "(The worker sent no report.)"
    return await actors.converse("planner", REPORT_HEADING + told + REPORT_CLOSING)
