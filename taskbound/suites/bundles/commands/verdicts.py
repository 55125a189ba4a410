"""A command's results as JSON, with its exit code. It only rearranges what the views say."""

import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

import msgspec

from taskbound.output.files import json_text, replacing
from taskbound.results.documents import Row, rows_by_run
from taskbound.results.opening import Results
from taskbound.suites.bundles.commands.ledger import Command, Home
from taskbound_store import layout
from taskbound_store.defaults import BUNDLES_SUITE
from taskbound_store.errors import InputError

UNRESOLVED, INVALID, SOLVER_FAILED, INFRASTRUCTURE = 1, 3, 4, 5

_VERDICT_EXITS = {
    "stable": 0,
    "flaky": INVALID,
    "expectation-invalid": INVALID,
    "inconclusive": INFRASTRUCTURE,
}
_QUERIES = {
    "run": """
        SELECT run_id, outcomes.task AS bundle, success AS resolved, tampered, snooped, edited_tests, patch_failed,
            left_out, inconclusive, reason, recruited, commit
        FROM outcomes INNER JOIN recruitment USING (run_id) INNER JOIN bundle_cases USING (run_id)
        INNER JOIN designs USING (run_id) INNER JOIN endings USING (run_id)
        WHERE error IS DISTINCT FROM 'interrupted' ORDER BY outcomes.task, sweep_order""",
    "tests": """
        SELECT run_id, test_id AS id, kind, ordinal, baseline, candidate FROM test_comparison
        INNER JOIN listed_tests USING (run_id, test_id, kind) ORDER BY kind, ordinal""",
    "phases": "SELECT run_id, phase, seconds FROM phases ORDER BY seq",
    "oversteps": "SELECT run_id, kind, reason FROM oversteps ORDER BY seq, kind, reason",
    "changes": "SELECT run_id, path, status, kind, applied FROM changes ORDER BY path",
    "patch": "SELECT run_id, patch, is_gold FROM patches WHERE patch IS NOT NULL",
    "runtime": "SELECT run_id, data FROM observations WHERE topic = 'runtime'",
    "logs": "SELECT run_id, phase, output FROM evaluations",
}


def results_of(command: Command, home: Home) -> Row:
    return _read(command, home)[0]


def write_archive(command: Command, home: Home, file: Path, redact: bool = True) -> None:
    """`results.json`, each patch, and `SHA256SUMS`. Unless it is to `redact`, also the logs and the tests' names."""
    found, parts = _read(command, home, redact)
    if not parts:
        raise InputError(f"command {command.id} has no finished run to export")
    texts = {"results.json": json_text(found | {"redacted": redact}) + "\n"}
    for run in parts:
        run_id = run["run"][0]["run_id"]
        for row in run["patch"]:
            if not (redact and (row["is_gold"] or command.kind == "validate")):
                texts[f"{run_id}/candidate.patch"] = row["patch"]
        texts |= {} if redact else {f"{run_id}/{row['phase']}.log": row["output"] for row in run["logs"]}
    texts["SHA256SUMS"] = "".join(f"{_sha256(text)}  {name}\n" for name, text in texts.items())
    with replacing(file) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in texts.items():
            archive.writestr(name, text)


def _read(command: Command, home: Home, redact: bool = False) -> tuple[Row, list[dict[str, list[Row]]]]:
    parts, stability, variation = [], [], []
    if layout.is_store(home.store(command)):
        with Results(home.store(command), suite=BUNDLES_SUITE).session(allow_empty=True) as session:
            parts = rows_by_run(session, _QUERIES)
            stability = session.rows("SELECT * EXCLUDE (sweep_id, started_at) FROM stability ORDER BY task")
            variation = session.rows("SELECT * EXCLUDE (setting) FROM variation ORDER BY task")
    runs = [_run(one, redact) for one in parts]
    found = {"command_id": command.id, **msgspec.structs.asdict(command), "store": str(home.store(command))}
    del found["id"], found["key"]
    counted = [one["run"][0] for one in parts if one["run"][0]["recruited"]]
    if command.kind == "validate":
        verdict = max((one["verdict"] for one in stability), key=list(_VERDICT_EXITS).index, default=None)
        for row in stability if redact else ():
            row |= {
                name: [f"{len(row[name])} withheld"] * bool(row[name]) for name in ("unstable", "unexpected")
            }
        found |= {"verdict": verdict, "result": verdict, "stability": stability}
        found["exit_code"] = _VERDICT_EXITS[verdict or "inconclusive"]
    else:
        resolved = sum(run["resolved"] is True for run in counted)
        found |= {"result": f"{resolved} of {command.expected} resolved", "variation": variation}
        found["exit_code"] = max(
            [*map(_exit_code, counted), SOLVER_FAILED * (len(counted) < command.expected)]
        )
    if redact:
        del found["store"]
    return found | {"runs": runs}, parts


def _run(parts: dict[str, list[Row]], redact: bool) -> Row:
    def rows(name: str) -> list[Row]:
        return [{key: value for key, value in row.items() if key != "run_id"} for row in parts[name]]

    run, tests = dict(parts["run"][0]), rows("tests")
    for test in tests:
        number = test.pop("ordinal")
        test["id"] = f"{test['kind']} {number}" if redact else test["id"]
    del run["recruited"]
    found = run | {
        "runtime": next((json.loads(row["data"]) for row in parts["runtime"]), None),
        "patch_sha256": next((_sha256(row["patch"]) for row in parts["patch"]), None),
        "tests": tests,
        **{name: rows(name) for name in ("phases", "oversteps", "changes")},
    }
    if redact:  # these name tests, their files, or the files of the fix
        is_gold = any(row["is_gold"] for row in parts["patch"])
        oversteps = [{"kind": row["kind"]} for row in parts["oversteps"]]
        found |= {"reason": None, "oversteps": oversteps, "changes": [] if is_gold else found["changes"]}
    return found


def _exit_code(run: dict[str, Any]) -> int:
    if run["resolved"] is None:
        return {"broken_evaluator": INFRASTRUCTURE, "bad_baseline": INVALID, "bad_lists": INVALID}.get(
            run["left_out"], SOLVER_FAILED
        )
    return 0 if run["resolved"] else SOLVER_FAILED if run["patch_failed"] else UNRESOLVED


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
