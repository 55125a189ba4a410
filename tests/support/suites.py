"""The suites that tests use, and a way to spoil one."""

from pathlib import Path

import taskbound

LEDGER = Path(__file__).parents[1] / "suites/ledger"


def starter(folder, *edits):
    """The suite of `taskbound new suite`. An edit is a file, some of its text, and what replaces that.

    With None for the text, the file is written whole, or with None for both, deleted.
    """
    taskbound.new_suite(folder)
    for name, old, new in edits:
        edit(Path(folder) / name, old, new)
    return folder


def edit(file, old, new):
    if new is None:
        file.unlink()
    elif old is None:
        file.write_text(new)
    else:
        assert old in file.read_text(), old
        file.write_text(file.read_text().replace(old, new))


def simulated(model):
    return ["--agent", "simulated", "--model", model]


def rows(query, results="results", **chosen):
    return taskbound.open(results, **chosen).sql(query).to_dicts()
