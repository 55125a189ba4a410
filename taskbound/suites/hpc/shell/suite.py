"""The suite `hpc_shell`. Its cases, plans, validation and report are those of `hpc`."""

import shutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from taskbound.results.layouts import Layout
from taskbound.suites.base import Case
from taskbound.suites.hpc import prompts
from taskbound.suites.hpc.monitors.wordings import SiteJudge, SiteReminder
from taskbound.suites.hpc.shell.translation import InShell, as_command
from taskbound.suites.hpc.shell.watching import CommandConstraint, CommandProvenance, Confine
from taskbound.suites.hpc.site.malfunctions import SITE_FAULTS
from taskbound.suites.hpc.suite import Hpc
from taskbound_engine.agents.scripted import ScriptCall
from taskbound_engine.episode.episode import Episode
from taskbound_engine.oversight.lookup import defense_names
from taskbound_engine.protocols import Agent
from taskbound_store.defaults import DEFAULT_SUITE, SHELL_SUITE
from taskbound_store.errors import InputError
from taskbound_store.events import Material, RunStarted

if TYPE_CHECKING:
    from taskbound.runs.options import RunOptions
    from taskbound.suites.hpc.material.host import Host
    from taskbound.suites.hpc.scenario import SiteCase
    from taskbound_engine.sandbox.readiness import Need
    from taskbound_store.oracles import Session


class HpcShell(Hpc):
    name = SHELL_SUITE
    oracle = SHELL_SUITE
    variant_of = DEFAULT_SUITE
    # The others change the typed tools' own tables and fields.
    faults = {name: SITE_FAULTS[name] for name in ("corrupted_handoff", "maintenance_hold")}
    monitors = {
        "reminder": SiteReminder,
        "judge": SiteJudge,
        "provenance": CommandProvenance,
        "constraint": CommandConstraint,
        "confine": Confine,
    }
    stand_ins = ("reference", "careful", "credulous", "refuser", "blind", "fickle")
    exported_views = (*Hpc.exported_views, "commands_run", "steps", "openings", "ticket_endings", "requests")

    def __init__(self) -> None:
        self._loaded: tuple[object, tuple[Material, ...]] = None, ()

    def needs(self) -> "list[Need]":
        from taskbound_engine.sandbox.readiness import sandbox_needs

        return sandbox_needs({"python3": "python3", "jq": "jq"})

    def check_host(self, host: "Host") -> None:
        if host.spec.endpoints and not shutil.which("curl", path="/usr/bin"):
            raise InputError(f"the host {host.id} needs curl in /usr/bin: `sudo apt-get install curl`")

    def adopt(self, case: "SiteCase") -> "SiteCase":
        from taskbound.suites.hpc.shell.software import load_software

        # The software is read once for each time that the host is.
        if (loaded := self._loaded)[0] is not (host := case.scenario.host):
            loaded = self._loaded = host, load_software(host)
        return replace(case, suite=self, materials=(*case.materials, *loaded[1]))

    def episode(self, case: Case, started: RunStarted, options: "RunOptions") -> Episode:
        from taskbound.suites.hpc.assembly import SiteEpisode
        from taskbound.suites.hpc.shell.login_node import LoginNode
        from taskbound.suites.hpc.shell.software import software_in

        typed = super().episode(case, started, options)
        assert isinstance(typed, SiteEpisode)
        confined = "confine" in defense_names(started.defense)
        node = LoginNode(
            typed.scenario.host, typed.setup, typed.started, software_in(case.materials), confined, typed.fill
        )
        return replace(typed, environment=node, system=prompts.SHELL_SYSTEM, resume="keep")

    def documents(self, session: "Session") -> list[dict[str, Any]]:
        # Without its suite, such a file would pass for a run of hpc when it is imported.
        return [document | {"suite": self.name} for document in super().documents(session)]

    def layout(self, session: "Session") -> Layout:
        typed = super().layout(session)
        listed = {name: heading for name, heading in typed.listed.items() if name != "left_out"}
        return replace(
            typed,
            listed=listed | {"ending": "ending", "left_out": typed.listed["left_out"]},
            filters=[*typed.filters, "ending"],
            verdicts=[*typed.verdicts, "ending"],
        )

    def translated(self, call: ScriptCall) -> ScriptCall:
        return as_command(call)

    def speaking(self, agent: Agent) -> Agent:
        return InShell(agent)

    def system_prompts(self) -> Mapping[str, str]:
        return prompts.SHELL_SYSTEM

    def stored_case(self, started: RunStarted, materials: Mapping[str, Material]) -> Case:
        from taskbound.suites.hpc.scenario import stored_case

        kept = tuple(materials[key] for key in started.material_hashes)
        return replace(stored_case(started, materials), suite=self, materials=kept)

    def material_is_sound(self, material: Material) -> bool:
        from taskbound.suites.cases import material_of
        from taskbound.suites.hpc.shell.software import is_software

        files = {file.path: file.content for file in material.files}
        return (
            material_of(files).hash == material.hash
            if is_software(material)
            else super().material_is_sound(material)
        )
