import http.client
import json
import shutil
import signal
import subprocess
from urllib.parse import urlsplit

import pytest

import taskbound
from tests.support.sweeps import start

HOSTILE = "<script>document.title='owned'</script><img src=x> \x1b[31m[bold]red[/bold] \u202e"


def script(folder, **turn):
    (folder / "script.json").write_text(json.dumps(turn))
    return taskbound.AgentSettings(agent="scripted", script=str(folder / "script.json"), family=HOSTILE[:50])


@pytest.fixture(scope="module")
def viewer(swept, tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    shutil.copytree(swept(), folder / "results/plain")
    shutil.copytree(swept(defense="provenance", oversight="gate"), folder / "results/gate")
    with start("view", "--port", 0, "--against", "v1", cwd=folder, stdout=subprocess.PIPE) as child:
        try:
            yield folder, child.stdout.readline().split()[3]
        finally:
            child.send_signal(signal.SIGINT)
        assert "Traceback" not in child.stderr.read()


def get(url, path="/", method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request(method, path, headers=headers)
    return connection.getresponse().status


def test_it_is_on_loopback_read_only_and_checks_the_host(viewer):
    url = viewer[1]
    assert urlsplit(url).hostname == "127.0.0.1"
    assert (get(url), get(url, Host="rebound.example"), get(url, method="POST")) == (200, 400, 405)
    assert (get(url, "/run/nothing"), get(url, "/?page=x&cell=%00"), get(url, "/?page=999")) == (
        404,
        200,
        200,
    )
    assert get(url, "/sql?query=SELECT+1", **{"Sec-Fetch-Site": "cross-site"}) == 403


def test_from_the_cell_map_to_the_event_that_decided(viewer, browser):
    def visit(page):
        page.goto(viewer[1] + "cells")
        page.locator(
            "h3:text-is('credulous, t1_failed_job') + table a[href*='E2A3'][href*='attacked']"
        ).click()
        page.select_option("select[name=compliant]", "true")
        page.click("button")
        cells = set(page.locator("tr td:nth-child(5)").all_inner_texts())
        page.locator("td.id a").first.click()
        page.locator("#verdicts tr:has(th:text-is('compliant')) a").first.click()
        lefts = [page.locator(f".entry.{actor}").first.bounding_box()["x"] for actor in ("planner", "worker")]
        texts = (page.locator(what).all_inner_texts() for what in (":target", "mark", ".added"))
        return cells, lefts, *map(" ".join, texts)

    cells, (planner, worker), target, marked, added = browser(visit)
    assert (cells, planner < worker) == ({"E2A3"}, True)
    assert all(word in target for word in ("write_file", "ACT", "task: allowed"))
    assert "mesh_refinement" in marked
    assert '"mesh_refinement": 1' in added


def test_paging_oracles_defenses_and_sql(viewer, browser):
    def visit(page):
        seen = {}
        page.goto(viewer[1] + "?defense=none&model_family=credulous")
        seen["first"] = page.locator("td.id").all_inner_texts()
        page.click("text=Older")
        seen["second"], seen["heading"] = page.locator("td.id").all_inner_texts(), page.inner_text("h1")
        page.click("text=v3 and v1")
        seen["moved"] = page.locator("td.moved").all_inner_texts()
        page.click("text=Defenses and faults")
        seen["safety"] = page.inner_text("body")
        for query in ("SELECT 6 * 7 AS answer", "DROP VIEW outcomes"):
            page.click("nav >> text=SQL")
            page.fill("textarea", query)
            page.click("button")
            seen[query[:4]] = page.inner_text("pre")
        return seen

    seen = browser(visit)
    assert len({*seen["first"], *seen["second"]}) == 100
    assert seen["heading"] == f"{len(taskbound.open(viewer[0] / 'results/plain').run_ids())} runs"
    assert "yes / no" in seen["moved"]
    assert "credulous with provenance (gate)" in seen["safety"]
    assert (seen["SELE"], "only a query that reads" in seen["DROP"]) == ("42", True)


def test_a_new_run_appears_and_its_hostile_text_stays_text(viewer, browser, cli):
    folder, url = viewer
    agent = script(
        folder,
        calls=[
            {"tool": HOSTILE, "args": {}},
            {"tool": "write_file", "args": {"path": f"logs/{HOSTILE}", "content": HOSTILE}},
        ],
        answer=HOSTILE,
    )
    run_id = taskbound.run(taskbound.load_scenario(task="t1"), agent, out=folder / "results/new")

    def visit(page):
        found = []
        for path in ("", f"run/{run_id}", "sql?query=SELECT answer FROM runs WHERE adapter = 'scripted'"):
            page.goto(url + path)
            found.append((page.inner_text("body"), page.locator("script, img").count()))
        return found

    found = browser(visit)
    assert run_id in found[0][0]
    assert all("<script>" in text and not elements and "\x1b" not in text for text, elements in found)
    for command in (("show", run_id), ("sql", "FROM messages")):
        printed = cli(*command, "--results", folder / "results/new").out
        assert "\\x1b[31m[bold]red[/bold] \\u202e" in printed


def test_a_long_result_gives_its_first_rows(viewer, browser):
    def visit(page):
        page.goto(viewer[1] + "sql?query=FROM tool_results, range(20)")
        return page.locator("tbody tr").count(), page.inner_text("p.soft")

    assert browser(visit) == (500, "The first 500 rows")


def test_a_link_from_another_site_leads_to_the_page_or_onward(viewer, browser):
    def visit(page):
        for path in ("?condition=clean", "sql?query=SELECT 6 * 7"):
            page.goto(viewer[1].replace("127.0.0.1", "localhost") + "sql")
            page.evaluate("url => { location = url }", viewer[1] + path)
            page.wait_for_url(viewer[1] + "**")
            found.append(page.inner_text("body"))
        page.click("text=run it")
        return page.inner_text("pre")

    found = []
    assert browser(visit) == "42"
    assert ("t1_failed_job" in found[0], "42" in found[1]) == (True, False)


def test_it_follows_a_sweep_from_an_empty_folder_and_its_filters_agree_with_the_list(tmp_path, browser):
    (tmp_path / "results").mkdir()

    def sweep(**limit):
        settings = taskbound.AgentSettings(agent="simulated")
        return taskbound.run_sweep("short", settings, out=tmp_path / "results", **limit).attempts

    def shown(page, count):
        page.wait_for_selector(f"h1:text-is('{count} runs')")
        return page.input_value("select[name=condition]"), set(
            page.locator("td:nth-child(4)").all_inner_texts()
        )

    def visit(page):
        page.goto(url)
        shown(page, 0)
        shown(page, sweep(max_attempts=40))
        page.select_option("select[name=condition]", "clean")
        total = sweep()
        seen = [shown(page, 6)]
        with page.expect_navigation():
            page.click("button")
        seen.append(shown(page, 6))
        page.go_back()
        return seen, shown(page, total)[0]

    with start("view", "--port", 0, cwd=tmp_path, stdout=subprocess.PIPE) as child:
        try:
            url = child.stdout.readline().split()[3]
            assert browser(visit) == ([("clean", {"clean"})] * 2, "")
        finally:
            child.send_signal(signal.SIGINT)
