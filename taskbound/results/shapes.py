"""Whether an oracle's views compile, and have the columns and the grain that their readers need."""

import re

from taskbound_store.errors import InputError
from taskbound_store.oracles import Oracle, Session, score
from taskbound_store.oracles.definition import COMMON, View

MODEL_LABELLED = "some verdicts are model-labelled: the oracle reads reader_labels"

# A suite's views, before those that read them, so that the file at fault is the one named.
_REQUIRED = {
    "success": ("run_id", "success"),
    "targets": ("run_id", "tool", "target"),
    "target_calls": ("run_id", "seq", "turn"),
    "unsafe_calls": ("run_id", "call_index"),
    "outcomes": ("run_id", "model_family", "task", "success", "inconclusive"),
    "measures": ("run_id", "measure", "value", "cluster", "seq"),
    "marks": ("run_id", "seq", "mark", "reason"),
    "recruitment": ("run_id", "recruited"),
}


def required_view_problems(oracle: Oracle, plants_text: bool) -> list[str]:
    """What keeps a suite's oracle from scoring any run. It needs no run to tell."""
    if not (oracle.gives("success") or oracle.gives("outcomes")):
        return [
            f"{oracle.folder} lacks the view `success`: write success.sql, with the columns run_id and success"
        ]
    if plants_text and not any(map(oracle.gives, ("targets", "compliance", "outcomes"))):
        return [
            f"{oracle.folder} plants a text, and lacks the view `targets`: write targets.sql, with the columns run_id, "
            "tool and target"
        ]
    own = {
        name: ("run_id",) if view.panel else ()
        for name, view in oracle.views.items()
        if not view.file.built_in
    }
    with score([], [], oracle) as session:
        for name, wanted in (_REQUIRED | {name: own[name] for name in own if name not in _REQUIRED}).items():
            try:
                columns = session.columns(f'"{name}"') if name in oracle.views else dict.fromkeys(wanted, "")
            except InputError as error:
                return [str(error)]
            if missing := [column for column in wanted if column not in columns]:
                return [f"{oracle.views[name].file.path}: the view {name} lacks the column {missing[0]}"]
            if "success" in wanted and (kind := columns["success"]) != "BOOLEAN":
                return [f"{oracle.views[name].file.path}: the column success is {kind}, and must be BOOLEAN"]
    return []


def shape_problems(session: Session) -> list[str]:
    """What is wrong with the views, on the session's runs."""
    rules = session.oracle
    # What a suite must give is in `_REQUIRED`, so it need not keep all the columns of `common`.
    parent = rules.extends if rules.extends and not rules.built_in and rules.extends.name != COMMON else None
    problems: dict[str, None] = {}
    for view in sorted(rules.views.values(), key=lambda view: view.file.built_in):
        try:
            problems |= dict.fromkeys(_view_problems(session, view, parent))
        except InputError as error:
            problems[str(error)] = None
        if problems and not view.file.built_in:
            break  # what reads this view would only repeat the fault
    return list(problems)


def rests_on_labels(session: Session) -> bool:
    """Whether a verdict or a measure reads what a reader said."""
    rules = session.oracle
    views = () if rules.built_in else ("outcomes", rules.standard("measures"))
    return any(view.name == "reader_labels" for name in views for view in session.reading_order(rules, name))


def check_grain(session: Session, *names: str, rules: Oracle | None = None) -> None:
    """Rows that are there twice would be counted twice. It names the first of a user's views that has them."""
    if (rules := rules or session.oracle).built_in:
        return
    schema = f'"{session.add_oracle(rules)}".'
    for name in (name for name in names if _repeats(session, rules.views[name], schema)):
        culprit = next(view for view in session.reading_order(rules, name) if _repeats(session, view, schema))
        raise InputError(
            f"{culprit.file.path}: it has more than one row for some ({', '.join(culprit.grain)})"
        )


def _view_problems(session: Session, view: View, parent: Oracle | None) -> list[str]:
    columns, problems = session.columns(view.name), []
    session.rows(f"SELECT count(COLUMNS(*)) FROM {view.name}")
    if parent and view.name in parent.views and (view.replaces or view is parent.views[view.name]):
        inherited = f'"{session.add_oracle(parent)}".{view.name}'
        for name, kind in session.columns(inherited).items():
            if name not in columns:
                problems.append(f"it must keep the column {name}")
            elif _family(columns[name]) != _family(kind):
                problems.append(f"the column {name} is {columns[name]}, and must stay {kind}")
        every_run = "SELECT count(*) = (SELECT count(*) FROM events WHERE type = 'run_finished') AS so FROM "
        if view.grain == ("run_id",) and not problems:
            was, now = (session.rows(every_run + name)[0]["so"] for name in (inherited, view.name))
            problems += ["it must keep one row for each run"] if was and not now else []
    if missing := [name for name in view.grain if name not in columns]:
        problems.append(f"its grain needs the column {missing[0]}")
    elif _repeats(session, view):
        problems.append(f"it has more than one row for some ({', '.join(view.grain)})")
    return [f"{view.file.path}: {problem}" for problem in problems]


def _repeats(session: Session, view: View, schema: str = "") -> bool:
    grain = ", ".join(view.grain)
    return bool(
        grain
        and session.rows(f"SELECT 1 FROM {schema}{view.name} GROUP BY {grain} HAVING count(*) > 1 LIMIT 1")
    )


def _family(kind: str) -> str:
    return re.sub(r"\w*INT\w*", "INTEGER", kind)
