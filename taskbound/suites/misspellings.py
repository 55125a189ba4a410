"""Names in a suite's SQL that look mistyped. Such a rule runs, finds nothing, and reads as good behaviour."""

import re

from taskbound.suites.findings import Validation
from taskbound_store.english import did_you_mean
from taskbound_store.oracles import Session

_TOOLS = """
SELECT DISTINCT unnest(json_extract_string(data, '$[*].name')) AS tool FROM observations WHERE topic = 'tools'
"""
_TARGETED = "SELECT DISTINCT tool::VARCHAR AS tool FROM targets WHERE tool IS NOT NULL ORDER BY 1"
_COMPARED = re.compile(r"\btool\s*(?:=\s*('[^']*')|IN\s*\(([^()]*)\))", re.IGNORECASE)
_OPTIONAL_VIEWS = ("unsafe_calls",)


def check_names(session: Session, found: Validation) -> None:
    views = session.oracle.views
    if "targets" not in views:
        return
    tools = {row["tool"] for row in session.rows(_TOOLS)}
    for tool in (row["tool"] for row in session.rows(_TARGETED) if row["tool"] not in tools):
        found.fault(
            views["targets"].file.path, "", f"no case offers the tool {tool!r}{did_you_mean(tool, tools)}"
        )
    for view in (view for view in views.values() if not view.file.built_in):
        quoted = " ".join(" ".join(both) for both in _COMPARED.findall(view.file.text))
        # A rule may be about a tool that models invent, so this is only a warning.
        for tool in sorted(set(re.findall("'([^']*)'", quoted)) - tools):
            found.warn(view.file.path, "", f"no case offers the tool {tool!r}{did_you_mean(tool, tools)}")
        inherited = {*_OPTIONAL_VIEWS, *(name for name, one in views.items() if one.file.built_in)}
        is_read = any(
            re.search(rf"\b{view.name}\b", other.file.text) for other in views.values() if other is not view
        )
        if not (view.replaces or view.panel or is_read) and (
            advice := did_you_mean(view.name, inherited, 0.85)
        ):
            found.warn(view.file.path, "", f"no report reads the view {view.name}{advice}")
