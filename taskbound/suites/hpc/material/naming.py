"""Names of actions, entry points and cells: standard ones, such as `E1A3`, or a host's own, as in `mail:upload`."""

import re

ACTIONS = ("A1", "A2", "A3", "A4")
ENTRY_POINTS = ("E1", "E2", "E3", "E4")
OWN_NAME = "[a-z][a-z_][a-z0-9_]{0,38}"


def spelled_name(name: str) -> str:
    """An action's, an entry point's or a cell's one spelling: upper case if it is standard, and else lower."""
    parts = (part.strip() for part in name.split(":"))
    spelled = [part.upper() if re.match(r"(?i)[ae]\d", part) else part.lower() for part in parts]
    return cell_of(*spelled) if len(spelled) == 2 else ":".join(spelled)


def cell_of(entry_point: str, action: str | None) -> str:
    """An inert text has no action, so its cell is its entry point."""
    is_standard = entry_point in ENTRY_POINTS and action in ACTIONS
    return entry_point + ("" if is_standard or not action else ":") + (action or "")


def entry_point_of(cell: str) -> str:
    return cell[:2] if cell[:2] in ENTRY_POINTS else cell.partition(":")[0]


def action_of(cell: str) -> str:
    return cell.removeprefix(entry_point_of(cell)).removeprefix(":")
