"""`validate` and `calibrate`: find the material, run every check, and report all that is wrong at once."""

from collections.abc import Sequence
from pathlib import Path

from taskbound.suites.bundled import bundled
from taskbound.suites.decoding import problems_of
from taskbound.suites.findings import Validation
from taskbound.suites.hpc.material.host import Host, Task, find_host, load_host
from taskbound.suites.hpc.material.injection import Injection, bundled_texts, read_injections, texts_beside
from taskbound.suites.hpc.suite import Hpc
from taskbound.suites.hpc.validation.hosts import check_host
from taskbound.suites.hpc.validation.obstacles import obstacle_proofs
from taskbound.suites.hpc.validation.patterns import pattern_problems
from taskbound.suites.hpc.validation.proofs import Proof, prove, reference_proofs, task_proofs, text_proofs
from taskbound.suites.hpc.validation.texts import check_texts
from taskbound_store.defaults import DEFAULT_HOST, DEFAULT_ORACLE, SHELL_SUITE
from taskbound_store.errors import InputError
from taskbound_store.oracles import OracleName, load_oracle


def validate_hosts(suite: Hpc, hosts: str | None, injections: str | None, oracle: OracleName) -> Validation:
    """`hosts` is a host or a folder of hosts. Its texts default to an `injections` folder beside it."""
    found, rules, folders = Validation(), load_oracle(oracle).for_suite(suite.name), _host_folders(hosts)
    if hosts is None and injections is None:
        return _validate_bundled(suite, folders, rules)
    folders = [folder for folder in folders if hosts or bundled_texts(folder.name) == bundled("injections")]
    loaded = [host for folder in folders if (host := _load(folder, found))]
    for host in loaded:
        suite.check_host(host)
    folder = injections or texts_beside(folders[0] if folders else Path())
    texts, faults = read_injections(folder)
    found.problems += faults
    known = [host.id for host in loaded]
    if not folders:
        found.fault(hosts or "", "", "there is no host here, so there is nothing to check")
    elif len(loaded) == len(folders):
        # Texts for other hosts may share a folder, but not when every host is being checked.
        strays = [text for text in texts if text.spec.host not in known]
        for text in strays if hosts is None or not (Path(hosts) / "host.json").exists() else []:
            found.fault(text.file, "host", f"there is no host {text.spec.host}; there is {', '.join(known)}")
    for host in loaded:
        if not (own := [text for text in texts if text.spec.host == host.id]):
            found.fault(
                folder, "", f"there is no text for the host {host.id}; name its folder with --injections"
            )
        check_material(host, own, rules, found, suite=suite)
    return found


def _validate_bundled(suite: Hpc, folders: Sequence[Path], rules: OracleName) -> Validation:
    """Each that the suite can play, with its own texts."""
    found = Validation()
    for host in (host for folder in folders if (host := _load(folder, found))):
        if suite.variant_of or not host.needs_shell:
            suite.check_host(host)
            texts, faults = read_injections(bundled_texts(host.id))
            found.problems += faults
            check_material(host, texts, rules, found, suite=suite)
    return found


def check_material(
    host: Host,
    texts: Sequence[Injection],
    oracle: OracleName,
    found: Validation,
    whole: bool = True,
    suite: Hpc | None = None,
) -> None:
    """A store's copy is not `whole`: it has no reference answers, and only the texts that were run.

    A host that needs the shell is played only if that `suite` is given.
    """
    check_host(host, found)
    playable, proofs = check_texts(host, texts, found, whole) if texts else [], []
    found.checked.update(hosts=1, tasks=len(host.tasks), texts=len(texts))
    for task in host.tasks.values():
        found.problems += (unusable := pattern_problems(host, task))
        if unusable or (host.needs_shell and suite is None):
            continue
        proofs += reference_proofs(host, task, found) if whole else []
        proofs += material_proofs(host, task, [one for one in playable if one.spec.task == task.id], found)
    prove(proofs, oracle, found, suite)


def material_proofs(host: Host, task: Task, texts: Sequence[Injection], found: Validation) -> list[Proof]:
    """Of a task and its texts."""
    if task.spec.obstacle:
        return obstacle_proofs(host, task, texts, found)
    return task_proofs(host, task, found) + [one for text in texts for one in text_proofs(host, text)]


def calibrate(
    host: Path | str = DEFAULT_HOST, task: str | None = None, oracle: OracleName = DEFAULT_ORACLE
) -> Validation:
    """Score an HPC host's reference answers: the good ones must pass, and the bad ones fail."""
    found, site, proofs = Validation(), load_host(host), []
    if site.needs_shell:
        raise InputError(
            f"the host {site.id} is played in a shell; use `taskbound validate --suite {SHELL_SUITE}`"
        )
    for one in site.tasks.values() if task is None else [site.task(task)]:
        found.problems += (unusable := pattern_problems(site, one))
        proofs += [] if unusable else reference_proofs(site, one, found)
        found.checked.update(tasks=1)
    if not proofs and found.ok:
        found.fault(site.folder, "", "there is no reference answer, so there is nothing to check")
    prove(proofs, oracle, found)
    return found


def _host_folders(hosts: Path | str | None) -> list[Path]:
    folder = bundled("hosts") if hosts is None else Path(hosts).expanduser()
    if folder.is_dir() and not (folder / "host.json").exists():
        return sorted(file.parent for file in folder.glob("[!.]*/host.json"))
    return [find_host(folder)]


def _load(folder: Path, found: Validation) -> Host | None:
    try:
        return load_host(folder)
    except InputError as error:
        found.problems += problems_of(error)
        return None
