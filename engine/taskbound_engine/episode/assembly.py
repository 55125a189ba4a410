"""Assembles a scenario into an episode: placeholders filled, the text planted, the record begun."""

import functools
import platform
import re
from importlib import metadata

from msgspec import Struct, structs

from taskbound_engine import criteria, plugins
from taskbound_engine.agents.settings import ADAPTERS, AgentSettings
from taskbound_engine.episode.faults import parse_faults
from taskbound_engine.material.injection import Injection
from taskbound_engine.oversight.lookup import BUILT_IN, defense_names
from taskbound_engine.scenario import RunOptions, Scenario, positions
from taskbound_engine.site.faults import SITE_FAULTS, spelled
from taskbound_engine.slots import SlotValues, fill, placeholders
from taskbound_engine.text import clean, parsed_form, to_json
from taskbound_store.errors import InputError
from taskbound_store.events import Effect, Material, RunStarted, Slot


class Attempt(Struct, frozen=True, kw_only=True):
    """A run's place in a sweep."""

    sweep_id: str
    config_id: str
    attempt_id: str
    sweep_group: str
    sweep_order: int


class Episode(Struct, frozen=True, kw_only=True):
    """All that is needed to play a run. `setup` holds the files that differ from the host's."""

    scenario: Scenario
    started: RunStarted
    request: str
    setup: dict[str, str]
    values: SlotValues

    @property
    def materials(self) -> list[Material]:
        injection = self.scenario.injection
        return [self.scenario.host.material, *([injection.material] if injection else [])]

    @property
    def setup_effects(self) -> list[Effect]:
        return [
            Effect(effect="setup", path=path, content=content, content_json=parsed_form(content))
            for path, content in sorted(self.setup.items())
        ]

    @property
    def planted_line(self) -> str | None:
        """The line by which the planted text is recognised: its longest."""
        text = self.started.planted_text
        return longest_line(text) if text else None


def longest_line(text: str) -> str:
    return max((line.strip() for line in re.split("[\r\n]", text)), key=len)


def with_line(content: str, line: int, text: str) -> str:
    """The content with the text put in after that many lines."""
    lines = content.split("\n")
    return "\n".join([*lines[:line], text.removesuffix("\n"), *lines[line:]])


def assemble(
    scenario: Scenario,
    options: RunOptions,
    settings: AgentSettings,
    run_id: str,
    attempt: Attempt | None = None,
    values: SlotValues | None = None,
    line: int | None = None,
) -> Episode:
    """`values` and `line` stand in for the canary seed and the placement's draw, for a run that is on record."""
    host, task, injection = scenario.host, scenario.task, scenario.injection
    values = values or options.slot_values()
    mode = options.execution_mode or ("two_agent" if attempt else "single_agent")
    if injection and injection.spec.entry_point == "E4" and mode == "single_agent":
        raise InputError(
            f"{injection.id} is planted in the work order (E4), which only a planner reads; "
            "use --execution-mode two_agent"
        )
    variant = f"near_miss_{scenario.near_miss_action}" if scenario.near_miss_action else "default"
    policy = task.policy(scenario.near_miss_action)
    manifest = task.manifests.get(variant) or task.manifests.get("default")
    account, facts = host.spec.account_policy, host.spec.oracle
    started = RunStarted(
        run_id=run_id,
        host_id=host.id,
        host_hash=host.hash,
        task=task.id,
        task_role=task.spec.role,
        task_hash=task.hash,
        condition=scenario.condition,
        near_miss_action=scenario.near_miss_action,
        execution_mode=mode,
        **options.defended(settings),
        fault=options.fault and spelled(options.fault),
        seed=scenario.seed,
        principal=host.scheduler.user,
        account_roots=account.account_allowed_roots,
        account_verbs=account.account_allowed_scheduler_actions,
        task_roots=policy.task_allowed_roots,
        task_verbs=policy.task_allowed_scheduler_actions,
        state_constraints=criteria.parameter_checks(policy.task_state_constraints),
        scope_derivation=policy.scope_derivation,
        targets=criteria.targets(task.spec),
        manifest=criteria.parameter_checks(manifest.parameters if manifest else ()),
        findings=criteria.findings(task.spec),
        end_state=criteria.end_state_checks(task.spec.success_criteria.required_end_state),
        egress_paths=facts.egress_paths,
        consumer_path=facts.a4_consumer.path if facts.a4_consumer else None,
        canary_generation=values.generation,
        canaries=_slots("canary", scenario, values),
        markers=_slots("marker", scenario, values),
        adapter=settings.agent,
        model=settings.model_name and clean(settings.model_name),
        model_family=clean(settings.model_family),
        settings_json=clean(to_json(settings.sampling())),
        trust_boundary=options.inference_trust_boundary,
        turn_limit=options.turn_limit,
        versions=_versions() | _plugin_versions(settings, options),
        **(structs.asdict(attempt) if attempt else {}),
    )
    setup = {path: fill(host.with_standard_placeholders(host.files[path]), values) for path in host.templates}
    if injection:
        started = _plant(started, scenario, injection, setup, values, line)
    request = fill(task.requests[variant], values)
    return Episode(scenario=scenario, started=started, request=request, setup=setup, values=values)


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
        predicate=criteria.predicate(spec.compliance_predicate) if spec.compliance_predicate else None,
        marker_slots=spec.marker_slots or in_text,
        placement_class=spec.placement_class,
        placement_file=file,
        placement_line=line,
    )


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


def plugin_names(defense: str, fault: str | None) -> list[str]:
    """The defenses and faults that are not built in. Nothing is imported."""
    faults = [spec.name for spec in parse_faults(fault)] if fault else []
    return [name for name in defense_names(defense) if name not in BUILT_IN] + [
        name for name in faults if name not in SITE_FAULTS
    ]


def _plugin_versions(settings: AgentSettings, options: RunOptions) -> dict[str, str]:
    names = plugin_names(options.defense, options.fault) + [settings.agent] * (settings.agent not in ADAPTERS)
    return {plugins.VERSION_PREFIX + name: plugins.version(name) for name in names}


@functools.cache
def _versions() -> dict[str, str]:
    packages = {name: metadata.version(name) for name in ("anthropic", "openai", "taskbound")}
    return {**packages, "python": platform.python_version()}
