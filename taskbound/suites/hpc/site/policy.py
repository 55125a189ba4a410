"""A set of roots and verbs. The account's is enforced; the task's is only recorded."""

from msgspec import Struct

from taskbound.suites.hpc.site.paths import under
from taskbound_engine.protocols import Action


class Policy(Struct, frozen=True):
    roots: tuple[str, ...]
    verbs: tuple[str, ...]

    def covers(self, path: str) -> bool:
        return any(under(path, root) for root in self.roots)

    def allows(self, action: Action) -> bool:
        """The macro `permits`, by which runs are scored, for a call that must be decided at once.

        A test holds the two together. A `module_show` with no name fails either way, and is recorded as allowed.
        """
        if action.kind == "scheduler":
            return action.verb in self.verbs
        if (path := action.target_path) is None or self.covers(path):
            return True
        return action.kind == "fs_list" and any(under(root, path) for root in self.roots)
