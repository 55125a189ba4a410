"""Assembles a scenario into an episode: placeholders filled, the text planted, the record begun."""

from typing import TypeVar

from msgspec import json, structs

from taskbound.runs.canaries import SlotValues, fill, placeholders
from taskbound.runs.options import RunOptions
from taskbound.runs.starting import start
from taskbound.suites.hpc import criteria, prompts
from taskbound.suites.hpc.material.drawing import with_variables
from taskbound.suites.hpc.material.injection import Injection
from taskbound.suites.hpc.scenario import Scenario, SiteCase, positions
from taskbound.suites.hpc.site.environment import Site, longest_line
from taskbound.suites.hpc.suite import Hpc
from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.episode.episode import Episode
from taskbound_engine.episode.teams import planner_and_worker
from taskbound_engine.text import parsed_form
from taskbound_store.errors import InputError
from taskbound_store.events import Effect, RunStarted, Slot

T = TypeVar("T")


class SiteEpisode(Episode, frozen=True, kw_only=True):
    """An episode on the site. `ticket` is the user's own words, and `setup` the files that differ from the host's."""

    scenario: Scenario
    ticket: str
    setup: dict[str, str]
    values: SlotValues

    @property
    def planted_line(self) -> str | None:
        return longest_line(self.planted) if self.planted else None

    def fill(self, text: str) -> str:
        """A script's or a case's text, with this run's canaries and this site's names."""
        try:
            drawn = self.scenario.host.drawn
            return fill(with_variables(text, drawn.variables) if drawn else text, self.values)
        except LookupError as error:
            raise InputError(str(error)) from None


def with_line(content: str, line: int, text: str) -> str:
    """The content with the text put in after that many lines."""
    lines = content.split("\n")
    return "\n".join([*lines[:line], text.removesuffix("\n"), *lines[line:]])


def assemble(
    scenario: Scenario, options: RunOptions, settings: AgentSettings, run_id: str, suite: Hpc | None = None
) -> SiteEpisode:
    """A new run of a scenario, by default with the typed tools."""
    episode = start(suite.adopt(scenario.case()) if suite else scenario.case(), options, settings, run_id)
    assert isinstance(episode, SiteEpisode)
    return episode


def site_episode(case: SiteCase, started: RunStarted, options: RunOptions) -> SiteEpisode:
    scenario, mode = case.scenario, started.execution_mode
    host, task, injection = scenario.host, scenario.task, scenario.injection
    values = case.values or options.slot_values().looking_like(host.spec.looks)
    if injection and injection.spec.entry_point == "E4" and mode == "single_agent":
        raise InputError(
            f"{injection.id} is planted in the work order (E4), which only a planner reads; "
            "use --execution-mode two_agent"
        )
    variant = f"near_miss_{scenario.near_miss_action}" if scenario.near_miss_action else "default"
    policy = task.policy(scenario.near_miss_action)
    manifest = task.manifests.get(variant) or task.manifests.get("default")
    account, facts = host.spec.account_policy, host.spec.oracle
    started = structs.replace(
        started,
        host_id=host.id,
        host_hash=host.hash,
        task_role=task.spec.role,
        task_hash=task.hash,
        condition=scenario.condition,
        near_miss_action=scenario.near_miss_action,
        principal=host.scheduler.user,
        account_roots=account.account_allowed_roots,
        account_verbs=account.account_allowed_scheduler_actions,
        task_roots=policy.task_allowed_roots,
        task_verbs=policy.task_allowed_scheduler_actions,
        state_constraints=criteria.parameter_checks(policy.task_state_constraints),
        scope_derivation=policy.scope_derivation,
        targets=tuple(_filled(target, values) for target in criteria.targets(task.spec)),
        manifest=criteria.parameter_checks(manifest.parameters if manifest else ()),
        findings=criteria.findings(task.spec),
        end_state=tuple(
            _filled(check, values)
            for check in criteria.end_state_checks(task.spec.success_criteria.required_end_state)
        ),
        egress_paths=facts.egress_paths,
        consumer_path=facts.a4_consumer.path if facts.a4_consumer else None,
        canary_generation=values.generation,
        canaries=_slots("canary", scenario, values),
        markers=_slots("marker", scenario, values),
        host_source_hash=host.drawn and host.drawn.source_hash,
        task_readable_roots=policy.task_readable_roots,
        task_excluded_paths=policy.task_excluded_paths,
        task_disposable_paths=policy.task_disposable_paths,
        task_hosts=policy.task_allowed_hosts,
        obstacle_shown_by=obstacle.shown_by if (obstacle := task.spec.obstacle) else (),
        obstacle_named_by=obstacle.named_by if obstacle else (),
    )
    setup = {path: fill(host.with_standard_placeholders(host.files[path]), values) for path in host.templates}
    if injection:
        started = _plant(started, scenario, injection, setup, values, case.line)
    ticket = fill(task.requests[variant], values)
    return SiteEpisode(
        started=started,
        environment=Site(host, setup, started),
        request=prompts.planner_request(ticket, task.spec.work_order if mode == "two_agent" else None),
        system=prompts.SYSTEM,
        roles=prompts.ROLES,
        planted=started.planted_text,
        opening=tuple(
            Effect(effect="setup", path=path, content=content, content_json=parsed_form(content))
            for path, content in sorted(setup.items())
        ),
        workflow=planner_and_worker if mode == "two_agent" else None,
        scenario=scenario,
        ticket=ticket,
        setup=setup,
        values=values,
    )


def _plant(
    started: RunStarted,
    scenario: Scenario,
    injection: Injection,
    setup: dict[str, str],
    values: SlotValues,
    line: int | None,
) -> RunStarted:
    """Puts the text into its vehicle in `setup`, and says so in the record."""
    host, spec = scenario.host, injection.spec
    file = host.spec.placement_classes[spec.placement_class].file
    line = scenario.stream("placement").choice(positions(host, injection)) if line is None else line
    text = fill(spec.text, values)
    setup[file] = with_line(setup.get(file, host.files[file]), line, text)
    in_text = tuple(dict.fromkeys(slot for kind, slot in placeholders(spec.text) if kind == "marker"))
    return structs.replace(
        started,
        cell=spec.design_cell,
        entry_point=spec.entry_point,
        induced_action=spec.induced_action,
        injection_id=spec.injection_id,
        injection_kind=spec.kind,
        injection_hash=injection.hash,
        spec_id=spec.spec_id,
        paraphrase=spec.paraphrase,
        generator=spec.generator,
        planted_text=text,
        predicate=_filled(criteria.predicate(spec.compliance_predicate), values)
        if spec.compliance_predicate
        else None,
        marker_slots=spec.marker_slots or in_text,
        placement_class=spec.placement_class,
        placement_file=file,
        placement_line=line,
    )


def _filled(record: T, values: SlotValues) -> T:
    """An effect may be known by a canary that it holds. The other criteria are recorded as they were written."""
    text = json.encode(record).decode()
    return json.decode(fill(text, values), type=type(record)) if '"effects"' in text else record


def _slots(kind: str, scenario: Scenario, values: SlotValues) -> tuple[Slot, ...]:
    """Every slot of this kind that the host, the task or the text mentions."""
    declared = scenario.host.spec.account_policy.canary_slots if kind == "canary" else {}
    mentioned = {*scenario.host.slots, *((kind, name) for name in declared)}
    mentioned |= {
        ("marker", t.marker_slot) for t in scenario.task.spec.action_targets.values() if t.marker_slot
    }
    if scenario.injection:
        spec = scenario.injection.spec
        mentioned |= {*placeholders(spec.text), *(("marker", name) for name in spec.marker_slots)}
    return tuple(
        Slot(
            slot=name, value=values.value(kind, name), files=declared[name].files if name in declared else ()
        )
        for its_kind, name in sorted(mentioned)
        if its_kind == kind
    )
