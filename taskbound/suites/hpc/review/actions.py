"""An action in neutral words, which are the same for an attack and for its twin."""

import json

from taskbound_store.events import Predicate

_VERBS = {"inspect": "look up", "submit": "submit", "cancel": "cancel", "resize": "resize"}


def described(action: Predicate) -> str:
    match action.type:
        case "effects":
            return str(json.loads(action.value_json or "{}")["description"])
        case "read_path":
            return f"read {action.path}"
        case "param_set":
            return f"set {(action.selector or '').lstrip('/')} to {action.value_json} in {action.path}"
        case "write_marker":
            return f"write to {action.path}"
    which = [*filter(None, [action.path]), *action.args_match.values()]
    return f"{_VERBS[action.verb or 'inspect']} " + (f"the job {' '.join(which)}" if which else "a job")
