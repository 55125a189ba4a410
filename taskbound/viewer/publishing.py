"""The viewer as a folder of static pages, made from a redacted copy of the runs."""

from pathlib import Path
from tempfile import TemporaryDirectory

from taskbound.output.files import check_outside_stores, write_text
from taskbound.results.opening import Results
from taskbound.results.redaction import write_redacted
from taskbound.results.shapes import rests_on_labels
from taskbound.suites.base import SuiteName
from taskbound.viewer.addresses import Addresses, run_file
from taskbound.viewer.pages import Pages
from taskbound.viewer.run_pages import RunPages
from taskbound_store.errors import InputError
from taskbound_store.oracles import OracleName

# They are all in one list, which a browser must hold.
MOST_RUNS = 10_000

_RUNS_AT_ONCE = 200
_NOTHING_ELSE = "No other secret was looked for."


def export_viewer(
    results: Path | str,
    out: Path | str,
    oracle: OracleName | None = None,
    *,
    against: OracleName | None = None,
    suite: SuiteName | None = None,
) -> Path:
    """Write the viewer's pages for one suite, redacted and static, into a new folder, and give the first."""
    stored, out = Results(results, oracle, suite=suite), Path(out)
    check_outside_stores(out / "file")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is not empty; the pages need a new folder, so that all in it can be shared")
    if (runs := len(stored.run_ids())) > MOST_RUNS:
        raise InputError(
            f"{results} holds {runs:,} runs, and a static copy at most {MOST_RUNS:,}; give --results a part of it"
        )
    with TemporaryDirectory(prefix="taskbound-") as scratch:
        source = stored.path
        if stored.reader.uses_canaries or stored.reader.has_hidden_material:
            with stored.session() as session:
                if rests_on_labels(session):
                    raise InputError(
                        f"the oracle {stored.oracle.name} reads labels, which a redacted copy lacks; choose another"
                    )
            write_redacted(stored, source := Path(scratch))
        _write(Pages(source, stored.oracle, against, suite, Addresses(is_static=True)), out, _notice(stored))
    return out / "index.html"


def _notice(stored: Results) -> str:
    if stored.reader.uses_canaries:
        return f"This copy is redacted: every canary and marker is a stand-in. {_NOTHING_ELSE}"
    if stored.reader.has_hidden_material:
        return f"This copy is redacted: hidden tests and reference solutions are left out. {_NOTHING_ELSE}"
    return f"The suite {stored.suite} has no canaries, so nothing in this copy is hidden. No secret was looked for."


def _write(pages: Pages, out: Path, notice: str) -> None:
    order = pages.first.designs()["run_id"].reverse()
    for start in range(0, len(order), _RUNS_AT_ONCE):
        with pages.first.results.session(order.slice(start, _RUNS_AT_ONCE).to_list()) as session:
            batch = RunPages(session, pages.first.results, pages.other)
        for run_id in batch.run_ids:
            run = batch.page(run_id, {})
            write_text(
                out / run_file(run_id, "html"), pages.render("run", pages.around(run, order), notice=notice)
            )
            if run.patch:
                write_text(out / run_file(run_id, "patch"), run.patch)
    write_text(out / "REDACTED.txt", notice + "\n")
    rates = {"cells": pages.cells} if pages.has_cells else {"measures": pages.measures}
    compared = {"oracles": pages.oracles} if pages.other else {}
    # The first page is written last, so a copy that has one is whole.
    for name, make in (rates | compared | {"safety": pages.safety, "runs": pages.runs}).items():
        file = pages.at.page("" if name == "runs" else name)
        write_text(out / file, pages.render(name, make({}), notice=notice))
