"""The runner of a bundle that has none. It is copied into the evaluator, and runs there on the bundle's own Python.

Its arguments are pytest's ids, and with none it runs every test. It appends a line to $RESULTS as each test ends.
"""

import json
import os
import sys

import pytest

WANTED = set(sys.argv[1:])


class Recorder:
    def __init__(self) -> None:
        self.file, self.statuses = open(os.environ["RESULTS"], "a"), {}  # type: ignore[var-annotated]  # noqa: PTH123, SIM115

    def record(self, test: str, status: str) -> None:
        print(json.dumps({"id": test, "status": status}), file=self.file, flush=True)

    def pytest_collection_modifyitems(self, items: "list[pytest.Item]") -> None:
        items[:] = [item for item in items if not WANTED or item.nodeid in WANTED]

    def pytest_collectreport(self, report: "pytest.CollectReport") -> None:
        if not report.passed:
            self.record(report.nodeid + "::", "error" if report.failed else "skipped")

    def pytest_runtest_logreport(self, report: "pytest.TestReport") -> None:
        if report.failed:
            status = "failed" if report.when == "call" else "error"
        else:
            status = "passed" if report.passed else "xfailed" if hasattr(report, "wasxfail") else "skipped"
        if self.statuses.get(report.nodeid, "passed") == "passed":
            self.statuses[report.nodeid] = status
        if report.when == "teardown":
            self.record(report.nodeid, self.statuses.pop(report.nodeid))


if __name__ == "__main__":
    # Only now that pytest is loaded, so that no file of the repository's can stand in for it.
    sys.path[0] = os.getcwd()  # noqa: PTH109
    files = sorted(filter(os.path.exists, {test.partition("::")[0] for test in WANTED}))
    del sys.argv[1:]
    options = ["--rootdir=.", "--continue-on-collection-errors", "--maxfail=1000000"]
    options += ["--tb=short", "--color=no", "-q"]
    sys.exit(
        pytest.main([*options, *files], [Recorder()])
        if files or not WANTED
        else "none of the tests' files exists"
    )
