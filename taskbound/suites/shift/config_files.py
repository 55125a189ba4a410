"""Reading a YAML file into a struct, with the key and the line of each fault."""

import difflib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from taskbound_store.errors import InputError
from taskbound_store.text_files import read_text

MAX_BYTES = 200_000
MAX_VALUES = 50_000

T = TypeVar("T", bound=msgspec.Struct)


class ConfigFile:
    """A file's `values`. Every scalar is text until its field's type is known, so `010` and `no` mean what they say."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[str, int] = {}
        try:
            root = yaml.compose(read_text(path, MAX_BYTES).replace("\xa0", " "), yaml.SafeLoader)
            values = self._plain(root, "") if root else None
        except yaml.MarkedYAMLError as error:
            line = (error.problem_mark.line if error.problem_mark else 0) + 1
            raise InputError(f"{path}, line {line}: this is not YAML: {error.problem}") from None
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{path}: this cannot be read as YAML: {error}") from None
        if not isinstance(values, dict):
            raise InputError(
                f"{path}, line 1: a config is keys with values, as in `environments: [file_ops]`"
            )
        self.values: dict[str, Any] = values

    def where(self, key: str) -> str:
        """The file, the line and the key, which may be one such as `fault_schedules[0].duration`."""
        known = max((one for one in self._lines if key.startswith(one)), key=len, default="")
        return f"{self.path}, line {self._lines.get(known, 1)}: {key}"

    def fault(self, key: str, message: str) -> InputError:
        return InputError(f"{self.where(key)}: {message}")

    def read(self, values: Any, shape: type[T], key: str = "") -> T:
        """Unknown keys are refused. One value will do for a list of one, and an empty value is one not given."""
        if not isinstance(values, dict):
            raise self.fault(key, "expected keys with values")
        fields = {field.name: field.type for field in msgspec.structs.fields(shape)}
        given = {}
        for name, value in values.items():
            place = f"{key}.{name}" if key else name
            if name not in fields:
                close = difflib.get_close_matches(name.lower()[:100], fields, 1)
                advice = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(fields)}"
                raise self.fault(place, f"unknown key; {advice}")
            if value is not None:
                given[name] = self.convert(value, fields[name], place)
        return shape(**given)

    def convert(self, value: Any, kind: Any, key: str) -> Any:
        if isinstance(inspect.type_info(kind), inspect.ListType):
            items = value if isinstance(value, list) else [value]
            return [
                self.convert(item, kind.__args__[0], f"{key}[{index}]") for index, item in enumerate(items)
            ]
        try:
            return msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError as error:
            expected = str(error).replace("`str`", repr(value)[:80] if isinstance(value, str) else "text")
            raise self.fault(key, expected[0].lower() + expected[1:]) from None

    def _plain(self, node: Any, key: str) -> Any:
        self._lines.setdefault(key, node.start_mark.line + 1)
        if len(self._lines) > MAX_VALUES:  # aliases can multiply a small file
            raise InputError(f"{self.path} has more than the limit of {MAX_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, f"{key}[{index}]") for index, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return _scalar(node)
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for name_node, value_node in node.value:
            name = str(name_node.value).strip() if isinstance(name_node, yaml.ScalarNode) else "?"
            place = f"{key}.{name}" if key else name
            self._lines[place] = name_node.start_mark.line + 1
            if name in own:
                raise self.fault(place, "this key is given twice")
            if isinstance(value := self._plain(value_node, place), dict) and name == "<<":
                merged |= value
            else:
                own[name] = value
        return merged | own


def _scalar(node: Any) -> str | None:
    """A number such as `.5`, `1.` or `1_000` is put as JSON would have it."""
    kind, text = node.tag.rpartition(":")[2], str(node.value).strip()
    if kind == "null":
        return None
    try:
        return str({"int": int, "float": float}.get(kind, str)(text))
    except ValueError:
        return text
