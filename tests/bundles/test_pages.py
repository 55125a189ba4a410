"""A run's page, in a browser."""

import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.bundles import GOLD, answer
from tests.support.sweeps import start

pytestmark = pytest.mark.usefixtures("sandboxed")


@pytest.mark.long
def test_the_tests_are_filtered_and_the_patch_is_downloaded(cli, browser):
    patch = GOLD.replace("(ms|d|h|m|s)", "(d|h|m|s|ms)").replace(
        "for number, unit in parts)\n \n", "for number, unit in parts)  # <b>x</b>\n \n"
    )
    Path("fix.patch").write_text(patch)
    at = ("bundle", "--home", "home")
    (run,) = answer(cli(*at, "run", "durations", "--candidate-patch", "fix.patch", "--json"), 1)["runs"]

    def visit(page):
        page.goto(f"{url}run/{run['run_id']}")
        rows = page.locator("#test_comparison tbody tr")
        seen = [page.locator("#phases tbody td:first-child").all_inner_texts(), rows.count()]
        for change, text in (("still fails", ""), ("fixed", "LEFT_OVER")):
            page.select_option("select[name=change]", change)
            page.fill("input[name=find]", text)
            with page.expect_navigation():
                page.click("text=Filter")
            seen.append(rows.count())
        with page.expect_download() as download:
            page.click("text=Download it")
        return seen, page.locator(".added").all_inner_texts(), Path(download.value.path()).read_text()

    with start(*at, "ui", "--port", 0, stdout=subprocess.PIPE) as child:
        try:
            url = child.stdout.readline().split()[3]
            seen, added, downloaded = browser(visit)
        finally:
            child.send_signal(signal.SIGINT)
    assert seen == [["baseline", "solver", "freeze", "candidate"], 11, 1, 3]
    assert added[-1].endswith("# <b>x</b>")
    assert downloaded.partition("\n---")[2] == patch.partition("\n---")[2]
