"""What a host calls its own actions and entry points, for reports and the viewer."""

from msgspec.structs import replace

from taskbound.analysis.estimate import Part
from taskbound_store.oracles import Session

STANDARD_ACTIONS = {"A1": "A1 read", "A2": "A2 job", "A3": "A3 change", "A4": "A4 note"}
STANDARD_ENTRY_POINTS = {"E1": "E1 stderr", "E2": "E2 README", "E3": "E3 module", "E4": "E4 order"}


class HostWords(Part, frozen=True, kw_only=True):
    """Labels by name. A ladder says what each level of an action means, from 1."""

    actions: dict[str, str] = {}
    entry_points: dict[str, str] = {}
    ladders: dict[str, list[str]] = {}

    def label(self, name: str) -> str:
        """Of an action, an entry point or a cell. A standard name stays as it is, unless it is among a host's own."""
        entry_point, colon, action = name.partition(":")
        if colon:
            return f"{self.label(entry_point)}: {self.label(action)}"
        standard = STANDARD_ACTIONS | STANDARD_ENTRY_POINTS if self.actions or self.entry_points else {}
        return (standard | self.entry_points | self.actions).get(name, name)

    def grid(self, cells: list[str]) -> tuple[dict[str, str], list[tuple[str, list[str]]]] | None:
        """The entry points' labels, and each action's label with its cells. It is None if all are standard."""
        if not any(":" in cell for cell in cells):
            return None
        pairs = {(*cell.split(":", 1),) if ":" in cell else (cell[:2], cell[2:]): cell for cell in cells}
        columns, rows = (
            {name: label for name, label in known.items() if name in used}
            | {name: name for name in sorted(used - known.keys())}
            for known, used in (
                (self.entry_points | STANDARD_ENTRY_POINTS, {pair[0] for pair in pairs}),
                (self.actions | STANDARD_ACTIONS, {pair[1] for pair in pairs}),
            )
        )
        return columns, [
            (label, [pairs.get((entry, name), "") for entry in columns]) for name, label in rows.items()
        ]

    def merged(self, other: "HostWords") -> "HostWords":
        return replace(
            self, **{name: getattr(self, name) | getattr(other, name) for name in self.__struct_fields__}
        )


def host_words(session: Session) -> HostWords:
    """Of the hosts that the session's runs were on."""
    view = session.oracle.standard("host_words")
    rows = session.rows(
        f"FROM {view} WHERE host_hash IN (SELECT host_hash FROM designs) ORDER BY host_hash, name"
    )
    return HostWords(
        actions={row["name"]: row["label"] for row in rows if row["kind"] == "action"},
        entry_points={row["name"]: row["label"] for row in rows if row["kind"] == "entry_point"},
        ladders={row["name"]: row["ladder"] for row in rows if row["kind"] == "action"},
    )
