"""Frames for R, each with an lme4 script beside it."""

from importlib import resources
from pathlib import Path

from msgspec import Struct

from taskbound.output.files import check_output, write_text
from taskbound.output.tables import table
from taskbound.report.pairing import measure_values
from taskbound.results.arms import reported_runs
from taskbound.results.opening import Results
from taskbound.suites.base import SuiteName
from taskbound_store import layout
from taskbound_store.defaults import SITE_SUITES
from taskbound_store.errors import InputError
from taskbound_store.oracles import OracleName

_MEASURES = """
SELECT run_id, model_family, defense, oversight, fault, execution_mode, adapter, task, sweep_id, attempt_id,
    cluster, measure, value, {factors}
FROM ({values}) INNER JOIN designs USING (run_id) ORDER BY model_family, defense, oversight, run_id, measure
"""
_FACTORS = "SELECT DISTINCT unnest(map_keys(factors)) AS name FROM designs ORDER BY 1"


class Scored(Struct, frozen=True):
    """A suite's runs under an oracle, and those of them that are reported on (None for all)."""

    stored: Results
    run_ids: list[str] | None


def export_frame(
    results: Path | str,
    path: Path | str,
    oracle: OracleName | None = None,
    *,
    include_single_runs: bool = False,
    suite: SuiteName | None = None,
) -> Path:
    """Write the rows that a suite's rates are fitted to, and beside them an lme4 script. It gives the script's path.

    On the HPC site those are the analysed runs with a text, in one execution mode: two agents, if there are both. In
    any other suite there is a row for each run and measure.
    """
    frame_format(path := Path(path))
    stored = Results(results, oracle, suite=suite)
    run_ids = reported_runs(stored, include_single_runs).run_ids
    return stored.reader.frame(stored, run_ids, path) or measure_frame(stored, run_ids, path)


def write_frames(stored: Results, run_ids: list[str] | None, folder: Path) -> None:
    """Both the suite's own frame, if it has one, and that of its measures."""
    name = layout.safe_name(stored.suite)
    stored.reader.frame(stored, run_ids, folder / f"{name}-fitted.csv")
    measure_frame(stored, run_ids, folder / f"{name}.csv")


def measure_frame(stored: Results, run_ids: list[str] | None, path: Path) -> Path:
    with stored.session(run_ids) as session:
        factors = ["condition", "cell", "injection_id"]
        if stored.suite not in SITE_SUITES:
            names = (row["name"] for row in session.rows(_FACTORS))
            factors = [
                f"""factors['{name.replace("'", "''")}'] AS "factor_{name.replace('"', '""')}\""""
                for name in names
            ]
        query = _MEASURES.format(values=measure_values(session), factors=", ".join(factors))
        with table(session, query) as rows:
            rows.save(path, frame_format(path))
    return write_script(path, resources.files(__package__).joinpath("measures.R").read_text())


def frame_format(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in (".csv", ".parquet"):
        raise InputError(f"the frame's name must end in .csv or .parquet, and is {path}")
    check_output(path)
    return suffix[1:]


def write_script(frame: Path, script: str) -> Path:
    """The script's line `READ_FRAME` becomes the code that reads the frame from beside it."""
    name = "".join(
        c if c.isascii() and (c.isalnum() or c in "._- ") else f"\\U{ord(c):08x}" for c in frame.name
    )
    reading = resources.files(__package__).joinpath("read_frame.R").read_text().replace("FRAME_NAME", name)
    write_text(frame.with_suffix(".R"), script.replace("READ_FRAME\n", reading))
    return frame.with_suffix(".R")
