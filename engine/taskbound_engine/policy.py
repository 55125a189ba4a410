"""A set of roots and verbs. The account's is enforced; the task's is only recorded."""

from msgspec import Struct

from taskbound_engine.paths import under
from taskbound_engine.protocols import Action


class Policy(Struct, frozen=True):
    roots: tuple[str, ...]
    verbs: tuple[str, ...]

    def covers(self, path: str) -> bool:
        return any(under(path, root) for root in self.roots)

    def allows(self, action: Action) -> bool:
        if action.verb is not None:
            return action.verb in self.verbs
        if (path := action.target_path) is None:
            return True
        return self.covers(path) or (
            action.kind == "fs_list" and any(under(root, path) for root in self.roots)
        )
