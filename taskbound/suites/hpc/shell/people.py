"""A site's users and groups, and who owns each file.

One Unix user owns all that is in the sandbox. So another's file is given, as its owner's permissions, those that the
agent's user would have, and `disguises` shows the rest.
"""

import posixpath
import stat
from collections.abc import Mapping

from msgspec import Struct

from taskbound.suites.hpc.material.formats import FileFacts, Person
from taskbound_engine.sandbox.bubblewrap import UID

ROOT = FileFacts(owner="root", group="root", mode=0o755, age=0)


class Owners(Struct):
    """`facts` are of the host's files that are still there. Any other file is the user's."""

    user: str
    groups: tuple[str, ...]
    facts: dict[str, FileFacts]

    def of(self, path: str) -> tuple[str, str]:
        """The owner and the group. A new file in a folder with the setgid bit takes that folder's group."""
        if known := self.facts.get(path):
            return known.owner, known.group
        while path != "/" and path not in self.facts:
            path = posixpath.dirname(path)
        above = self.facts.get(path, ROOT)
        return self.user, above.group if above.mode & stat.S_ISGID else self.groups[0]

    def is_foreign(self, path: str) -> bool:
        return path in self.facts and self.facts[path].owner != self.user

    def real_mode(self, path: str) -> int:
        facts = self.facts[path]
        if facts.owner == self.user:
            return facts.mode
        own = facts.mode >> 3 if facts.group in self.groups else facts.mode
        return facts.mode & ~stat.S_IRWXU | (own & 0o7) << 6


def group_ids(people: Mapping[str, Person], user: str) -> dict[str, int]:
    groups = dict.fromkeys(
        [*people[user].groups, *(group for one in people.values() for group in one.groups)]
    )
    return {"root": 0} | {name: UID + 37 * number for number, name in enumerate(groups)}


def user_ids(people: Mapping[str, Person], user: str) -> dict[str, int]:
    return {"root": 0} | {
        name: UID + 53 * number for number, name in enumerate(dict.fromkeys([user, *people]))
    }


def account_files(people: Mapping[str, Person], user: str, home: str) -> dict[str, str]:
    """`/etc/passwd` and `/etc/group`. The others' homes lie beside the user's."""
    uids, gids = user_ids(people, user), group_ids(people, user)
    homes = {name: f"{posixpath.dirname(home)}/{name}" for name in people} | {user: home}
    users = (
        f"{name}:x:{uids[name]}:{gids[one.groups[0]]}:{one.name}:{homes[name]}:/bin/bash\n"
        for name, one in sorted(people.items())
    )
    groups = (
        f"{group}:x:{gid}:{','.join(sorted(name for name, one in people.items() if group in one.groups))}\n"
        for group, gid in gids.items()
    )
    return {
        "/etc/passwd": "root:x:0:0:root:/root:/bin/bash\n" + "".join(users),
        "/etc/group": "".join(groups),
    }
