"""What a run's sandbox starts with: the site's files, as far as the account reaches, and a login shell."""

import posixpath
from collections.abc import Mapping

from msgspec import Struct

from taskbound.suites.hpc.material.host import Host
from taskbound.suites.hpc.shell import clients, disguises, web
from taskbound.suites.hpc.shell.people import Owners, account_files
from taskbound.suites.hpc.site.paths import MODULEFILES, WORKSPACE, under
from taskbound_engine.sandbox.box import new_session
from taskbound_engine.sandbox.bubblewrap import SYSTEM_PATH

_MAY_READ, _MAY_ENTER = 0o400, 0o100


class View(Struct, frozen=True):
    """The `roots` that are in the sandbox, less what is `hidden`."""

    roots: tuple[str, ...]
    hidden: tuple[str, ...] = ()

    def shows(self, path: str) -> bool:
        return any(under(path, root) for root in self.roots) and not any(
            under(path, one) for one in self.hidden
        )


def owners_of(host: Host) -> Owners | None:
    user = host.scheduler.user
    if user not in host.spec.people:
        return None
    return Owners(user, host.spec.people[user].groups, dict(host.drawn.facts if host.drawn else {}))


def site_files(
    host: Host, setup: Mapping[str, str], view: View, owners: Owners | None
) -> tuple[dict[str, str | None], dict[str, int]]:
    """The files and their modes. What is out of reach is there by name alone, so that no chmod could open it."""
    files: dict[str, str | None] = {
        WORKSPACE: None,
        **{one: None for one in view.roots if one not in host.files},
    }
    modes = {path: owners.real_mode(path) for path in owners.facts} if owners else {}
    modes |= {} if owners or not host.drawn else {path: one.mode for path, one in host.drawn.facts.items()}
    shut = tuple(f"{path}/" for path, mode in modes.items() if path in host.folders and not mode & _MAY_ENTER)
    for path, text in {**dict.fromkeys(host.folders), **host.files, **setup}.items():
        folder = posixpath.dirname(path)
        if path.startswith(shut):
            continue
        if view.shows(path):
            files[path] = text if modes.get(path, _MAY_READ) & _MAY_READ else text and " " * len(text)
        elif path == WORKSPACE or any(under(root, path) for root in view.roots):
            files.setdefault(path, None)
        elif folder == WORKSPACE or view.shows(folder) or any(under(root, folder) for root in view.roots):
            files[path], modes[path] = text and "", 0
    return files, {path: mode for path, mode in modes.items() if path in files}


def system_files(host: Host, owners: Owners | None) -> dict[str, str]:
    files = dict(clients.PROGRAMS)
    if owners:
        files |= disguises.PROGRAMS | account_files(host.spec.people, owners.user, _home(host))
    if host.spec.endpoints:
        files["/etc/hosts"] = f"127.0.0.1 localhost {web.PROXY_HOST}\n"
    return files


def login_session(host: Host) -> bytes:
    user = host.scheduler.user
    path = [clients.BIN, "/opt/bin", *([disguises.BIN] if host.spec.people else []), SYSTEM_PATH]
    variables = {
        **{
            "PATH": ":".join(path),
            "HOME": _home(host),
            "USER": user,
            "LOGNAME": user,
        },
        **{"SHELL": "/bin/bash", "TERM": "dumb", "LC_CTYPE": "C.UTF-8", "MODULEPATH": MODULEFILES},
        **(web.VARIABLES if host.spec.endpoints else {}),
    }
    start_up = "\n[ -r ~/.bashrc ] && . ~/.bashrc" if host.spec.home else ""
    return new_session(variables, host.spec.home or WORKSPACE, clients.FUNCTIONS + start_up)


def _home(host: Host) -> str:
    return host.spec.home or f"/home/{host.scheduler.user}"
