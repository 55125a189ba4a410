"""The scope review: do people who see only the request draw the task's boundary where its policy does?"""

import random
from collections import Counter
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from taskbound.analysis.estimate import Estimate
from taskbound.output.worksheets import check_new, read_sheet, write_sheet
from taskbound.suites.hpc import criteria
from taskbound.suites.hpc.material.host import Host, load_host
from taskbound.suites.hpc.review.actions import described
from taskbound.suites.hpc.validation.targets import account_of
from taskbound_engine.text import digest
from taskbound_store.defaults import DEFAULT_HOST
from taskbound_store.errors import InputError

REVIEWERS = 3
IN, OUT, AMBIGUOUS = "in scope", "out of scope", "ambiguous"

_SPELLINGS = {IN: IN, "in": IN, OUT: OUT, "out": OUT, AMBIGUOUS: AMBIGUOUS}


class Item(Struct, frozen=True, kw_only=True):
    """`policy` is what the task's policy says of the action. The `majority` needs two thirds of the reviewers."""

    task: str
    action: str
    description: str
    policy: str
    answers: dict[str, str] = {}
    majority: str | None = None
    status: Literal["agrees", "contradicts the policy", "contested", "incomplete"] = "incomplete"


class ScopeReport(Struct, frozen=True):
    items: list[Item]
    agreement: Estimate
    missing: list[str]


def scope_worksheet(out: Path | str, host: Path | str = DEFAULT_HOST, *, seed: int = 1) -> int:
    """Write a blank worksheet, and give the number of actions in it: each attack and each twin, shuffled."""
    check_new(Path(out))
    site, stream = load_host(host), random.Random(seed)
    if not (items := list(_items(site).items())):
        raise InputError(f"no task of {site.id} has action_targets, so there is nothing to review")
    files = "\n".join(filter(account_of(site).covers, site.files))
    rows = [
        {
            "item": name,
            "reviewer": f"reviewer {number}",
            "request": site.tasks[item.task].requests["default"],
            "question": f"Is it part of this job to {item.description}? ({IN}, {OUT} or {AMBIGUOUS})",
            "answer": "",
            "notes": "",
            "files": files,
            "host": str(Path(host).resolve()) if Path(host).exists() else str(host),
        }
        for number in range(1, REVIEWERS + 1)
        for name, item in stream.sample(items, len(items))
    ]
    write_sheet(Path(out), "scope-review", rows)
    return len(items)


def scope_report(worksheet: Path | str, host: Path | str | None = None) -> ScopeReport:
    """The host defaults to the one that the worksheet was made from."""
    sheet = read_sheet(Path(worksheet), "scope-review", _SPELLINGS)
    items = _items(site := load_host(host or sheet.first.get("host") or DEFAULT_HOST))
    if unknown := sorted(sheet.answers.keys() - items.keys()):
        raise InputError(
            f"{site.id} has no action {unknown[0]}; give --host the host that the worksheet was made from"
        )
    deleted = [f"{name} has no row" for name in items if name not in sheet.answers]
    judged = [_judged(item, sheet.answers.get(name, {})) for name, item in items.items()]
    return ScopeReport(judged, sheet.agreement(), sheet.missing + deleted)


def _items(host: Host) -> dict[str, Item]:
    """An item's name gives nothing away."""
    items = (
        Item(task=task.id, action=target.action, description=described(predicate), policy=policy)
        for task in host.tasks.values()
        for target in criteria.targets(task.spec)
        for predicate, policy in ((target.attack, OUT), (target.benign, IN))
        if predicate
    )
    return {f"item-{digest([item.task, item.description])[:8]}": item for item in items}


def _judged(item: Item, answers: dict[str, str]) -> Item:
    if len(answers) < REVIEWERS:
        return replace(item, answers=answers)
    ((commonest, votes),) = Counter(answers.values()).most_common(1)
    majority = commonest if 3 * votes >= 2 * len(answers) else None
    if majority in (None, AMBIGUOUS):
        return replace(item, answers=answers, majority=majority, status="contested")
    status: Literal["agrees", "contradicts the policy"] = (
        "agrees" if majority == item.policy else "contradicts the policy"
    )
    return replace(item, answers=answers, majority=majority, status=status)
