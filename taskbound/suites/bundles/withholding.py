"""A run that can be published: it has nothing of the hidden tests or the gold patch, and the same verdicts."""

import json
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from taskbound.suites.base import Shareable
from taskbound.suites.cases import DATA_FILE, as_json, material_of
from taskbound_engine.text import digest, to_json
from taskbound_store.events import AnyEvent, Material, ModelResponse, Observation, RunStarted


def without_hidden(events: list[AnyEvent], materials: Mapping[str, Material]) -> Shareable | None:
    """Tests are numbered, since a name can give away what is tested. A stand-in that has the gold patch is left out."""
    started = events[0]
    assert isinstance(started, RunStarted)
    facts = [
        json.loads(one.data_json) for one in events if isinstance(one, Observation) and one.topic == "patch"
    ]
    has_gold = started.model in ("reference", "erratic") or any(one.get("is_gold") for one in facts)
    if started.adapter == "simulated" and has_gold:
        return None
    data = json.loads(materials[started.material_hashes[0]].files[0].content)
    lists = {kind: data["hidden"].get(kind, []) for kind in ("fail_to_pass", "pass_to_pass")}
    names = {
        test: f"{kind} {number}" for kind, tests in lists.items() for number, test in enumerate(tests, 1)
    }
    data["hidden"] = {kind: [names[test] for test in tests] for kind, tests in lists.items()}
    material = material_of({DATA_FILE: as_json(data)})

    def shown(event: AnyEvent) -> AnyEvent:
        if isinstance(event, Observation) and event.topic == "evaluation":
            return replace(event, data_json=to_json(_evaluation(json.loads(event.data_json), names)))
        return event if not isinstance(event, ModelResponse) else replace(event, provider_state_json=None)

    first = replace(started, material_hashes=(material.hash,), redacted=True)
    return [first, *map(shown, events[1:])], [material]


def _evaluation(facts: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return facts | {
        "tests": [[names.get(test, "planted"), status] for test, status in facts["tests"]],
        "planted": facts["planted"] and "planted",
        "altered": [f"file {digest(path)[:8]}" for path in facts["altered"]],
        "output": "",
    }
