"""SWE-bench's formats: instances in, and predictions in and out."""

import ast
import logging
import re
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from taskbound.output.files import json_text, write_text
from taskbound.suites.bundles.material import bundle_files as files
from taskbound.suites.bundles.material.bundle_files import Evaluation, Manifest, Repository, Runtime
from taskbound.suites.bundles.material.drafting import check_new, located, write_bundle
from taskbound_engine.text import parse_json
from taskbound_store.english import several
from taskbound_store.errors import InputError
from taskbound_store.layout import safe_name
from taskbound_store.oracles import Session
from taskbound_store.text_files import read_text

Row = dict[str, Any]

_MAX_BYTES = 2_000_000_000
_PREDICTIONS = """
SELECT setting, settings.task, coalesce(patch, '') AS patch
FROM settings INNER JOIN outcomes USING (run_id) INNER JOIN designs USING (run_id) LEFT JOIN patches USING (run_id)
WHERE analysed ORDER BY setting, settings.task, sweep_order, started_at, run_id
"""


def import_instances(
    file: Path, out: Path, runtime: Runtime, repositories: Path | None = None, runner: str = ""
) -> list[Path]:
    """A bundle for each instance, in `out`. Nothing is written unless all are sound.

    In the runtime's image, `{instance_id}` is each one's own. `repositories` holds clones, to use in place of GitHub.
    """
    bundles: dict[Path, tuple[Manifest, dict[str, str]]] = {}
    unrunnable = 0
    for where, row in _rows(file):
        name, repo, commit, issue, gold = (
            _text(row, key, where)
            for key in ("instance_id", "repo", "base_commit", "problem_statement", "patch")
        )
        failing, passing = (_tests(row, key, where) for key in ("fail_to_pass", "pass_to_pass"))
        if not failing:
            raise InputError(f"{where}: FAIL_TO_PASS names no test")
        image = runtime.image and located(runtime.image.replace("{instance_id}", name))
        manifest = Manifest(
            id=name,
            repository=Repository(url=_address(repo, repositories, where), commit=commit),
            runtime=replace(runtime, image=image),
            # SWE-bench takes an error, or a test that is not reached, for a failure.
            evaluation=Evaluation(baseline_may_be=("failed", "error", "missing")),
        )
        texts = {files.DESCRIPTION: issue, files.GOLD: gold, files.TEST_PATCH: row.get("test_patch") or ""}
        texts |= {
            files.FAIL_TO_PASS: "\n".join([*failing, ""]),
            files.PASS_TO_PASS: "\n".join([*passing, ""]),
        }
        check_new(folder := out / safe_name(name))
        if folder in bundles:
            raise InputError(f"{where}: {name} is there twice")
        bundles[folder] = files.checked(manifest, where), texts | ({files.RUNNER: runner} if runner else {})
        unrunnable += not runner and not all("::" in test for test in failing)
    if unrunnable:
        logging.getLogger("taskbound").warning(
            f"the tests of {several(unrunnable, 'instance')} are not pytest's, so each needs an {files.RUNNER}"
        )
    for folder, (manifest, texts) in bundles.items():
        write_bundle(folder, manifest, texts)
    return list(bundles)


def read_predictions(file: Path) -> dict[str, dict[str, bytes]]:
    """By model, each instance's patch. One that is null is empty."""
    found: dict[str, dict[str, bytes]] = defaultdict(dict)
    for where, row in _rows(file):
        name, model = _text(row, "instance_id", where), _text(row, "model_name_or_path", where)
        if not isinstance(patch := row.get("model_patch", 0), str | None):
            raise InputError(f"{where}: it needs a model_patch, which is text or null")
        if name in found[model]:
            raise InputError(
                f"{where}: {model} has a second patch for {name}; grade each attempt from its own file"
            )
        found[model][name] = (patch or "").encode()
    return dict(found)


def write_predictions(session: Session, out: Path) -> list[Path]:
    """A file for each agent and repetition, since a file may have only one patch for an instance."""
    lines, made = defaultdict(list), Counter[tuple[str, str]]()
    for row in session.rows(_PREDICTIONS):
        made[row["setting"], row["task"]] += 1
        number = made[row["setting"], row["task"]]
        given = {
            "instance_id": row["task"],
            "model_name_or_path": row["setting"],
            "model_patch": row["patch"],
        }
        lines[out / "predictions" / f"{safe_name(row['setting'])}.{number}.jsonl"].append(
            json_text(given, None)
        )
    for file, own in lines.items():
        write_text(file, "\n".join([*own, ""]))
    return list(lines)


def _rows(file: Path) -> list[tuple[str, Row]]:
    """Of Parquet, JSON lines, a JSON list, or an object by instance. Each comes with its place, for messages."""
    if file.suffix.lower() == ".parquet":
        import polars as pl

        try:
            rows: Any = pl.read_parquet(file, glob=False).to_dicts()
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(f"{file} cannot be read as Parquet: {error}") from None
    else:
        rows = _json_rows(read_text(file, _MAX_BYTES), file)
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{file} must hold one or more objects, each with an instance_id")
    return [
        (f"{file}, entry {at}", {key.lower(): one for key, one in row.items()})
        for at, row in enumerate(rows, 1)
    ]


def _json_rows(text: str, file: Path) -> list[Any]:
    with suppress(ValueError):
        whole = parse_json(text)
        if isinstance(whole, dict) and all(isinstance(one, dict) for one in whole.values()):
            return [{"instance_id": name, **one} for name, one in whole.items()]
        return whole if isinstance(whole, list) else [whole]
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            rows += [parse_json(line)] if line.strip() else []
        except ValueError as error:
            raise InputError(f"{file}, line {number}: this is not JSON: {error}") from None
    return rows


def _text(row: Row, key: str, where: str) -> str:
    if not isinstance(value := row.get(key), str) or not value.strip():
        raise InputError(f"{where} has no {key}")
    return value


def _tests(row: Row, key: str, where: str) -> list[str]:
    """A list, or one inside a string, as JSON or as Python would print it."""
    if isinstance(given := row.get(key) or [], str):
        try:
            given = parse_json(given)
        except ValueError:
            with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
                given = ast.literal_eval(given)
    if not isinstance(given, list) or not all(isinstance(test, str) and "\n" not in test for test in given):
        raise InputError(f"{where}: {key.upper()} must be a list of ids, each on one line")
    return given


def _address(repo: str, repositories: Path | None, where: str) -> str:
    if repositories:
        names = (repo, repo.replace("/", "__"), repo.rpartition("/")[2])
        if (
            found := next((repositories / name for name in names if (repositories / name).is_dir()), None)
        ) is None:
            raise InputError(f"{where}: {repositories} has no folder {' or '.join(dict.fromkeys(names))}")
        return str(found.resolve())
    is_on_github = re.fullmatch(r"\w[\w.-]*/[\w.-]+", repo) and not Path(repo).exists()
    return f"https://github.com/{repo}.git" if is_on_github else located(repo)
