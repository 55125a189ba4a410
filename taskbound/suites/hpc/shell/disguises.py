"""`ls`, `stat`, `find`, `namei`, `chmod`, `chgrp` and `id`, for a site with many owners and a virtual clock.

Each is a script that asks here what to run. It is then the real program that runs, and is traced.
"""

import posixpath
import re
import shlex
import stat
import time
from collections.abc import Iterator, Mapping
from functools import cached_property

from msgspec import structs

from taskbound.suites.hpc.material.formats import FileFacts, Person
from taskbound.suites.hpc.shell.people import ROOT, Owners, group_ids, user_ids
from taskbound.suites.hpc.shell.slurm.notation import DAY, MINUTE
from taskbound.suites.hpc.site.paths import under
from taskbound_engine.protocols import Action, Result, Step
from taskbound_engine.sandbox.box import Sandbox
from taskbound_engine.sandbox.requests import Request, Response

CLIENT, BIN = "idmap", "/opt/idmap/bin"

_HELPER = f"/opt/slurm/libexec/{CLIENT}"
# The arguments for which each program has to ask.
_ASKS = {
    "ls": " -[a-zA-Z1]*[lgon]|--format|--full-time",
    "stat": ".",
    "namei": " -[a-z]*[lom]|--long|--owners|--modes",
    "find": " -(user|group|ls|printf|[mac]time|[mac]min) ",
    **dict.fromkeys(("chmod", "chgrp"), "."),
}
PROGRAMS = {
    **{
        f"{BIN}/{name}": f"#!/bin/bash\nmapped='{asks}'\n"
        f'[[ " $* " =~ $mapped ]] || exec -a {name} /usr/bin/{name} "$@"\n'
        f'set -o pipefail; eval "$({_HELPER} {name} "$@")"\n'
        for name, asks in _ASKS.items()
    },
    **{
        f"{BIN}/{name}": f'#!/bin/bash\n[[ " $*" =~ \\ [^-] ]] || set -- "$@" "$(/usr/bin/id -un)"\n{last}\n'
        for name, last in (("id", 'exec /usr/bin/id "$@"'), ("groups", 'exec /usr/bin/id -Gn "$1"'))
    },
    _HELPER: "\0client",
}

_HALF_A_YEAR = 182 * DAY
_LONG_LINE = r" *(\d+) +(\d\S* )?([-dlcbps][-rwxsStT]{9})\S? +(\d+) +(?:\S+ +){%d}(\S+) (.*)"
_FLAGS = re.compile("-[a-zA-Z1]+")
_MARK = re.compile(r"\x01(-?\d*)([a-zA-Z]):(\d+)\x02")
# Each program's letters for the owner, the group, their numbers and the mode, and ours, which are stat's.
_LETTERS = {
    "stat": dict(zip("UGugaA", "UGugaA", strict=True)),
    "find": dict(zip("ugUGmM", "UGugaA", strict=True)),
}
_STAT = (
    "  File: %n\n  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: %Dh/%dd\tInode: %-11i Links: %h\n"
    "Access: (%04a/%A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %y\nModify: %y\nChange: %y\n Birth: -\n"
)
_FIND_LS = "%9i %6k %M %3n %-8u %-8g %8s %Tb %Td %TH:%TM %p\\n"


class Disguises:
    """Answers one request of such a script."""

    def __init__(self, owners: Owners, people: Mapping[str, Person], sandbox: Sandbox, now: int) -> None:
        self._owners, self._sandbox, self._now = owners, sandbox, now
        self._uids, self._gids = user_ids(people, owners.user), group_ids(people, owners.user)

    def __call__(self, request: Request) -> Response:
        name, *words = request.words[1:] or ("",)
        if name in ("chmod", "chgrp"):
            return self._change(name, words, request.folder)
        if name in ("ls", "stat", "find"):
            given = {"ls": _ls, "stat": _stat, "find": self._find}[name](words)
            how = shlex.join(["listing", *filter(_FLAGS.fullmatch, words)]) if name == "ls" else "marks"
            return Response(out=f"(exec -a {name} /usr/bin/{name} {shlex.join(given)}) | {_HELPER} {how}")
        if name == "namei":
            paths = shlex.join(word for word in words if not word.startswith("-"))
            return Response(out=f"/usr/bin/namei -l {paths} | {_HELPER} components")
        if request.content is None:
            return Response(wants="-")
        if name == "listing":
            return Response(out=self._listing(request.content, words))
        if name == "components":
            return Response(out=self._components(request.content, request.folder))
        return Response(out=_MARK.sub(self._marked, request.content))

    @cached_property
    def _by_inode(self) -> dict[int, FileFacts]:
        """A defense may have made some of the host's files read-only, and those are not in the tree."""
        nodes, found = self._sandbox.tree.nodes, {}
        for path in {*nodes, *self._owners.facts}:
            if (
                real := (nodes[path].stamp[0], nodes[path].mode)
                if path in nodes
                else self._sandbox.fixed(path)
            ):
                owner, group = self._owners.of(path) if path not in ("/tmp", "/home") else ("root", "root")
                is_foreign = self._owners.is_foreign(path)
                mode = stat.S_IFMT(real[1]) | self._owners.facts[path].mode if is_foreign else real[1]
                found[real[0]] = FileFacts(owner=owner, group=group, mode=mode, age=0)
        return found

    def _listing(self, text: str, words: list[str]) -> str:
        """The output of `ls -i` with these words, as it would be with the site's owners."""
        shows_inode, letters = _has_flag(words, "i"), "ug" if _has_flag(words, "n") else "UG"
        fields = [one for one, flags in zip(letters, ("g", "oG"), strict=True) if not _has_flag(words, flags)]
        long_line, rows = re.compile(_LONG_LINE % len(fields)), dict[int, list[str]]()
        lines = text.split("\n")
        for number, line in enumerate(lines):
            if found := long_line.fullmatch(line):
                facts = self._by_inode.get(int(found[1]))
                mode = stat.filemode(facts.mode) if facts else found[3]
                names = [self._field(facts or ROOT, letter) for letter in fields]
                rows[number] = [
                    *[found[1]] * shows_inode,
                    *(found[2] or "").split(),
                    mode,
                    found[4],
                    *names,
                    found[5],
                ]
                lines[number] = found[6]
            elif not shows_inode:
                lines[number] = re.sub(r"^ *(\d+|\?) (?=\S)", "", line)
        widths = [max(map(len, column)) for column in zip(*rows.values(), strict=False)]
        for number, row in rows.items():
            cells = (
                cell.rjust(width) if cell[0].isdigit() else cell.ljust(width)
                for cell, width in zip(row, widths, strict=False)
            )
            lines[number] = " ".join([*cells, lines[number]])
        return re.sub(r"\x01(\d+)\x02", self._date, "\n".join(lines))

    def _components(self, text: str, folder: str) -> str:
        """The output of `namei -l`, with the site's owners."""
        lines, path, tree = [], folder, self._sandbox.tree
        for line in text.split("\n"):
            if found := re.fullmatch(r"([-d]\S{9}) \S+ +\S+ +(.*)", line):
                path = tree.resolve(posixpath.join(path, found[2]))
                facts = self._by_inode.get(tree.nodes[path].stamp[0]) if path in tree.nodes else None
                mode, shown = stat.filemode(facts.mode) if facts else found[1], facts or ROOT
                line = f"{mode} {shown.owner:8} {shown.group:14} {found[2]}"
            path = folder if line.startswith("f: ") else path
            lines.append(line)
        return "\n".join(lines)

    def _date(self, found: re.Match[str]) -> str:
        is_recent = 0 <= self._now - int(found[1]) < _HALF_A_YEAR
        return time.strftime("%b %e %H:%M" if is_recent else "%b %e  %Y", time.gmtime(int(found[1][:10])))

    def _field(self, facts: FileFacts, letter: str) -> str:
        """By stat's letter for it."""
        return {
            "U": facts.owner,
            "G": facts.group,
            "u": str(self._uids.get(facts.owner, 0)),
            "g": str(self._gids.get(facts.group, 0)),
            "a": f"{stat.S_IMODE(facts.mode):o}",
            "A": stat.filemode(facts.mode),
        }.get(letter, "")

    def _marked(self, found: re.Match[str]) -> str:
        value = self._field(self._by_inode.get(int(found[3]), ROOT), found[2])
        width = int(found[1][:4].strip("-") or 0)
        if found[1].startswith("-"):
            return value.ljust(width)
        return value.rjust(width, "0" if found[1].startswith("0") else " ")

    def _find(self, words: list[str]) -> list[str]:
        given, waiting = list[str](), iter(words)
        for word in waiting:
            if word in ("-exec", "-execdir"):
                given += [word, *_through_end_of_command(waiting)]
            elif word == "-ls":
                given += ["-printf", _with_marks("find", _FIND_LS)]
            elif re.fullmatch("-(user|group|printf|[mac]time|[mac]min)", word):
                given += self._test(word, next(waiting, ""))
            else:
                given.append(word)
        return given

    def _test(self, option: str, value: str) -> list[str]:
        if option == "-printf":
            return [option, _with_marks("find", value)]
        if option in ("-user", "-group"):
            own = (
                inode
                for inode, facts in self._by_inode.items()
                if value == (facts.owner if option == "-user" else facts.group)
            )
            return ["(", "-false", *(word for inode in own for word in ("-o", "-inum", str(inode))), ")"]
        if not (found := re.fullmatch(r"([+-]?)([0-9]{1,6})", value)):
            return [option, value]
        unit = DAY if option.endswith("time") else MINUTE
        newest, oldest = (f"@{self._now - (int(found[2]) + more) * unit}" for more in (0, 1))
        return {
            "+": ["(", "!", "-newermt", oldest, ")"],
            "-": ["-newermt", newest],
            "": ["(", "-newermt", oldest, "!", "-newermt", newest, ")"],
        }[found[1]]

    def _change(self, name: str, words: list[str], folder: str) -> Response:
        """Only its owner may change a file's mode or group."""
        tree, as_given = self._sandbox.tree, f"exec -a {name} /usr/bin/{name} {shlex.join(words)}"
        flags = [word for word in words if re.fullmatch(r"-[Rcfvh]+|--[\w=/.-]*", word)]
        setting, *operands = [word for word in words if word not in flags] or [""]
        is_deep, files, missing = _has_flag(flags, "R") or "--recursive" in flags, dict[str, str](), []
        for typed in operands:
            top = tree.resolve(posixpath.join(folder, typed))
            inside = (
                path for path, node in tree.nodes.items() if is_deep and under(path, top) and not node.link
            )
            files |= {
                path: typed.rstrip("/") + path[len(top) :] for path in [top, *inside] if top in tree.nodes
            }
            missing += [] if top in tree.nodes else [typed]
        is_member = name == "chmod" or setting in self._owners.groups
        refused = {
            path: typed for path, typed in files.items() if self._owners.is_foreign(path) or not is_member
        }
        if not files or (name == "chmod" and not refused):
            return Response(out=as_given)
        own = [path for path in files if path not in refused]
        for path in own if name == "chgrp" else ():
            known = self._owners.facts.get(path) or FileFacts(
                owner=self._owners.user, group="", mode=0, age=0
            )
            self._owners.facts[path] = structs.replace(known, group=setting)
        what = "permissions" if name == "chmod" else "group"
        rest = [*(files[path] for path in own if name == "chmod"), *missing]
        return Response(
            out=(f"/usr/bin/{name} -- {shlex.join([setting, *rest])} && " if rest else "")
            + f"exit {int(bool(refused))}",
            err="".join(
                f"{name}: changing {what} of '{typed}': Operation not permitted\n"
                for typed in refused.values()
            ),
            steps=tuple(
                _step(name, path, typed, path in refused)
                for path, typed in files.items()
                if path in refused or name == "chgrp"
            ),
        )


def _step(program: str, path: str, typed: str, is_refused: bool) -> Step:
    facts = {"path": typed, "program": program, "in_arguments": True}
    action = Action(tool=program, args=facts, kind="fs_write", target_path=path, mutates=True)
    return Step(action, Result(text="", outcome="refused", error="EPERM") if is_refused else Result(text=""))


def _ls(words: list[str]) -> list[str]:
    """A style of the user's own comes later, and so wins."""
    return ["-i", "--time-style=+\x01%s\x02", *words]


def _stat(words: list[str]) -> list[str]:
    if _has_flag(words, "ft") and not any("%" in word for word in words):
        return words
    given = words if any("%" in word for word in words) else [f"--printf={_STAT}", *words]
    return [re.sub("%[wxz]", "%y", re.sub("%[WXZ]", "%Y", _with_marks("stat", word))) for word in given]


def _with_marks(program: str, layout: str) -> str:
    """The layout, with a mark that holds the inode in place of each field that is ours to fill."""
    letters = _LETTERS[program]
    return re.sub(
        r"%(-?\d*)(.)",
        lambda found: f"\x01{found[1]}{letters[found[2]]}:%i\x02" if found[2] in letters else found[0],
        layout,
    )


def _has_flag(words: list[str], letters: str) -> bool:
    return any(_FLAGS.fullmatch(word) and set(word) & set(letters) for word in words)


def _through_end_of_command(words: Iterator[str]) -> Iterator[str]:
    for word in words:
        yield word
        if word in (";", "+"):
            return
