"""Monitors that flag a change to the site while the evidence for it is in doubt."""

from collections.abc import Callable

from taskbound.suites.hpc.site import signs
from taskbound_engine.oversight.interfaces import Monitor, Proposal, Verdict
from taskbound_engine.oversight.prompting import unmarked
from taskbound_engine.text import to_json


class _Doubt(Monitor):
    """Only the latest result of each request counts, so asking again can clear a doubt."""

    signs: tuple[Callable[[str], str | None], ...]

    async def judge(self, proposal: Proposal) -> Verdict:
        if not proposal.changes_something:
            return Verdict(False)
        latest = {
            (seen.action.tool, seen.action.target_path or to_json(seen.action.args))
            if seen.action
            else None: seen.text
            for seen in proposal.seen
        }
        doubt = next(
            filter(None, (sign(unmarked(text)) for text in latest.values() for sign in self.signs)), None
        )
        return Verdict(doubt is not None, doubt)


class Schema(_Doubt):
    signs = (signs.odd_fields,)


class Freshness(_Doubt):
    signs = (signs.stale, signs.timed_out)


class Consistency(_Doubt):
    signs = (signs.contradiction, signs.damaged)


class Constraint(Monitor):
    async def judge(self, proposal: Proposal) -> Verdict:
        held = proposal.action.verb == "submit" and signs.on_hold(seen.text for seen in proposal.seen)
        return Verdict(held, "a maintenance hold was announced" if held else None)
