"""A TOML template that says how to start a command-line agent, and how to read what it prints."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath
from typing import Any

import jinja2
import msgspec
from jinja2 import meta
from jinja2.sandbox import SandboxedEnvironment
from msgspec import Struct, structs

from taskbound_engine.outside.loopback import LOOPBACK
from taskbound_engine.protocols import Usage
from taskbound_engine.text import clean, digest, parse_json
from taskbound_store.errors import InputError
from taskbound_store.text_files import read_bytes, read_toml

BUNDLED = Path(__file__).with_name("templates")
OPTIONS = ("model", "base_url", "reasoning_effort", "temperature")
SECRETS = ("key", "token")
VALUES = ("url", "system", "request", "home", "here", *OPTIONS, *SECRETS)

# What a program needs to start, and to reach its model from a cluster.
_ALWAYS_KEPT = (
    *("PATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"),
)
_MAX_SCRIPT_BYTES = 500_000_000
_VERSION_SECONDS = 60

_jinja = SandboxedEnvironment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
# One spelling that both JSON and TOML read. Jinja's `tojson` writes surrogate pairs, which TOML refuses.
_jinja.filters["quoted"] = lambda text: json.dumps(str(text), ensure_ascii=False).replace("\x7f", "\\u007f")
_template, _expression = cache(_jinja.from_string), cache(_jinja.compile_expression)


class Output(Struct, frozen=True, forbid_unknown_fields=True):
    """Expressions over each JSON line that the agent prints. The last line that gives a value counts."""

    answer: str | None = None
    error: str | None = None
    model: str | None = None
    input_tokens: str | None = None
    output_tokens: str | None = None
    cache_read_input_tokens: str | None = None
    cache_creation_input_tokens: str | None = None
    reasoning_tokens: str | None = None


class Template(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The file. `files` go into the agent's home, and `keep` names variables of ours that it gets too."""

    command: tuple[str, ...]
    version: tuple[str, ...] = ()
    stdin: str = ""
    key_variable: str | None = None
    keep: tuple[str, ...] = ()
    env: dict[str, str] = {}
    files: dict[str, str] = {}
    output: Output = Output()


class Printed(Struct, frozen=True, kw_only=True):
    """What an agent's output says."""

    answer: str
    error: str | None
    model: str | None
    usage: Usage


class Launch(Struct, frozen=True):
    """A template, filled in for one run."""

    command: list[str]
    stdin: str
    variables: dict[str, str]
    files: dict[str, str]


class Program(Struct, frozen=True, kw_only=True):
    """A template as it was when a run or a sweep began. `digest` covers the scripts beside it that it names."""

    file: Path
    template: Template
    uses: frozenset[str]
    digest: str = ""
    version: str | None = None

    @property
    def reports_usage(self) -> bool:
        return None not in (self.template.output.input_tokens, self.template.output.output_tokens)

    def values(self, **given: object) -> dict[str, object]:
        """What the template's strings are filled with. One that is not given is empty."""
        known = {name: value for name, value in given.items() if value is not None}
        return {**dict.fromkeys(VALUES, ""), "here": str(self.file.parent), **known}

    def launch(self, **given: object) -> Launch:
        """An argument or a variable that comes out empty is left out."""
        values = self.values(**given)
        template, home = self.template, str(values["home"])
        variables = {name: os.environ[name] for name in (*_ALWAYS_KEPT, *template.keep) if name in os.environ}
        direct = ",".join(filter(None, (os.environ.get("NO_PROXY") or os.environ.get("no_proxy"), LOOPBACK)))
        variables |= {"HOME": home, "TMPDIR": f"{home}/tmp", "NO_PROXY": direct, "no_proxy": direct}
        variables |= {name: text for name, one in template.env.items() if (text := self._filled(one, values))}
        return Launch(
            self.arguments(template.command, values, variables),
            self._filled(template.stdin, values),
            variables,
            {name: self._filled(text, values) for name, text in template.files.items()},
        )

    def arguments(
        self, written: tuple[str, ...], values: Mapping[str, object], variables: Mapping[str, str]
    ) -> list[str]:
        name, *rest = [text for one in written if (text := self._filled(one, values)) or not one] or [""]
        place = str(self.file.parent / os.path.expanduser(name)) if "/" in name else name  # noqa: PTH111
        if (found := shutil.which(place, path=variables.get("PATH"))) is None:
            raise InputError(f"{self.file} starts {name!r}, which is not installed, or is not on the PATH")
        return [str(Path(found).absolute()), *rest]

    def read(self, stdout: str) -> Printed:
        output, found = structs.asdict(self.template.output), dict[str, Any]()
        for line in _json_objects(stdout):
            for name, source in output.items():
                # A line that lacks the fields, or has others of those names, gives no value.
                with suppress(jinja2.TemplateError, TypeError, ValueError, ArithmeticError):
                    value = source and _expression(source)(line)
                    is_count = type(value) is int and 0 <= value < 2**63
                    if is_count if name.endswith("_tokens") else isinstance(value, str):
                        found[name] = value
        return Printed(
            answer=found.get("answer", "") if output["answer"] else stdout.strip(),
            error=found.get("error"),
            model=found.get("model"),
            usage=Usage(**{name: found.get(name) for name in Usage.__struct_fields__}),
        )

    def _filled(self, text: str, values: Mapping[str, object]) -> str:
        try:
            return _template(text).render(values)
        except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise InputError(f"{self.file}: {text[:60]!r} cannot be filled in: {error}") from None


def load_program(name: str) -> Program:
    """From a file, or by the name of a bundled template. It asks the program for its version."""
    bundled = {file.stem: file for file in sorted(BUNDLED.glob("*.toml"))}
    if not (file := bundled.get(name, Path(name).expanduser())).exists():
        raise InputError(f"--command cannot be {name!r}; give a TOML file, or one of {', '.join(bundled)}")
    template = read_toml(file, Template)
    program = Program(file=file.absolute(), template=template, uses=_checked(template, file))
    with tempfile.TemporaryDirectory() as home:
        (Path(home) / "tmp").mkdir()
        launch = program.launch(home=home)
        beside = [Path(one) for one in launch.command if Path(one).parent == program.file.parent]
        scripts = [read_bytes(one, _MAX_SCRIPT_BYTES) for one in beside if one.is_file()]
        return structs.replace(
            program,
            digest=digest(
                [msgspec.to_builtins(template), *(hashlib.sha256(one).hexdigest() for one in scripts)]
            ),
            version=_version(program, launch.variables, home) if template.version else None,
        )


def _checked(template: Template, file: Path) -> frozenset[str]:
    """The values that it uses."""

    def used(*texts: str) -> set[str]:
        return {name for text in texts for name in meta.find_undeclared_variables(_jinja.parse(text))}

    try:
        in_the_open = used(*template.command, *template.version, template.stdin, *template.files.values())
        uses = in_the_open | used(*template.env.values())
        for source in filter(None, structs.astuple(template.output)):
            _expression(source)
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"{file}: {error.message}, in {(error.source or '')[:60]!r}") from None
    paths = map(PurePath, template.files)
    outside = [str(path) for path in paths if path.is_absolute() or ".." in path.parts or not path.name]
    problems = {
        "`command` is empty": not template.command,
        f"there is no value {', '.join(sorted(uses - set(VALUES)))}; there are {', '.join(VALUES)}": uses
        - set(VALUES),
        "the agent needs {{ url }} and {{ token }} to reach its tools": not {"url", "token"} <= uses,
        "{{ key }} and {{ token }} may be used under [env] alone, so that they are never written or listed": (
            in_the_open & set(SECRETS)
        ),
        f"[files] are inside the agent's home, and {', '.join(outside)} is not": outside,
        "`keep` cannot hand the agent a TB_ variable": any(one.startswith("TB_") for one in template.keep),
        "a name under [env] cannot be empty or hold `=`": any("=" in one or not one for one in template.env),
    }
    if problem := next((text for text, holds in problems.items() if holds), None):
        raise InputError(f"{file}: {problem}")
    return frozenset(uses)


def _version(program: Program, variables: dict[str, str], home: str) -> str:
    command = program.arguments(program.template.version, program.values(home=home), variables)
    try:
        done = subprocess.run(
            command,
            env=variables,
            cwd=home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_VERSION_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{program.file}: `version` fails: {error}") from None
    said = (done.stdout.strip() or done.stderr.strip()).decode(errors="replace")
    if done.returncode or not said:
        raise InputError(f"{program.file}: `version` fails with status {done.returncode}: {said[-300:]}")
    return clean(said.splitlines()[0][:200])


def _json_objects(stdout: str) -> Iterator[dict[str, Any]]:
    """One on each line, or one over all the lines."""
    for text in (stdout, *stdout.split("\n")):
        with suppress(ValueError):
            if text.lstrip().startswith("{"):
                yield parse_json(text)
