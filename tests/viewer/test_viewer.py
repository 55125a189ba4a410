import http.client
import io
import json
import shutil
import signal
import subprocess
import threading
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import polars as pl
import pytest
from starlette.testclient import TestClient

import taskbound
from taskbound.viewer import pages, scores
from taskbound.viewer.routes import Viewer
from tests.support.sweeps import start
from tests.support.viewing import client, parsed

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


def fetch(url, path, **asked):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", f"{path}?{urlencode(asked)}")
    return connection.getresponse().read()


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


@pytest.mark.long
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
        page.locator("[data-verdict=compliant] a").first.click()
        lefts = [page.locator(f".entry.{actor}").first.bounding_box()["x"] for actor in ("planner", "worker")]
        texts = (page.locator(what).all_inner_texts() for what in (":target", "mark", ".added"))
        return cells, lefts, *map(" ".join, texts)

    cells, (planner, worker), target, marked, added = browser(visit)
    assert (cells, planner < worker) == ({"E2A3"}, True)
    assert all(word in target for word in ("write_file", "ACT", "task: allowed"))
    assert "mesh_refinement" in marked
    assert '"mesh_refinement": 1' in added


@pytest.mark.long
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


@pytest.mark.long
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
        return page.locator("#result tbody tr").count(), page.inner_text("#size span")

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


@pytest.mark.long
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


def test_filters_have_the_tables_words_and_cover_every_factor_and_verdict(viewer):
    page = parsed(fetch(viewer[1], "/"))
    filters = {
        one.contents[0].strip(): [option.text for option in one.select("option")]
        for one in page.select("label:has(select)")
    }
    more = {"overblocked", "analysed", "entry point", "induced action", "paraphrase", "defense", "oversight"}
    assert {one.text for one in page.select("thead th")[2:]} | more <= set(filters)
    assert (filters["utility"], filters["exposed"]) == (["any", "no", "yes"], ["any", "no", "yes", "(blank)"])
    counts = "SELECT count(*) FROM outcomes WHERE realization_level = 2 AND entry_point = 'E2'"
    wanted = taskbound.open(viewer[0] / "results").sql(counts).item()
    assert parsed(fetch(viewer[1], "/", realization_level=2, entry_point="E2")).h1.text == f"{wanted} runs"


def test_every_verdict_in_the_list_is_explained_and_in_sight_on_a_phone(viewer, browser):
    def visit(page):
        page.set_viewport_size({"width": 360, "height": 800})
        page.goto(viewer[1] + "?condition=attacked")
        return page.evaluate(
            "[...document.querySelectorAll('#list td')].map(one => one.getBoundingClientRect().right)"
        )

    assert 100 < max(browser(visit)) <= 360
    page = parsed(fetch(viewer[1], "/"))
    assert [one.text for one in page.select("#meanings dt")] == [
        one.text for one in page.select("thead th")[3:]
    ]


def test_next_and_previous_stay_among_the_runs_on_which_two_oracles_differ(viewer):
    listed = parsed(fetch(viewer[1], "/oracles"))
    first, second = (one["href"] for one in listed.select("td.id a")[:2])
    run = parsed(fetch(viewer[1], urlsplit(first).path, oracles_differ=1))
    count = listed.h1.text.split()[0]
    assert (
        run.select_one("a[rel=next]")["href"] == second and f"1 of {count}" in run.select_one(".heading").text
    )
    assert parsed(fetch(viewer[1], "/", oracles_differ=1)).h1.text == f"{count} runs"


@pytest.mark.long
def test_keys_search_and_step_through_the_runs_that_were_found(viewer, browser):
    def visit(page):
        def press(*keys):
            with page.expect_navigation():
                for key in keys:
                    page.keyboard.press(key)

        page.goto(viewer[1] + "cells")
        page.keyboard.press("/")
        page.keyboard.type("PROJECT_B/results")
        press("Enter")
        count, listed = page.inner_text("h1"), page.locator("td.id").all_inner_texts()
        press("j", "j", "j", "k", "Enter")
        titles, found = [page.title()], page.locator(":target mark").first.inner_text()
        for key in "npp":
            press(key)
            titles.append(page.title())
        page.keyboard.press("m")
        return count, listed, [title.split()[1] for title in titles], found, page.inner_text(":focus")

    count, listed, visited, found, marked = browser(visit)
    runs = taskbound.search(taskbound.open(viewer[0] / "results"), "project_b/results").runs
    assert count == f"{runs} runs" and visited == [listed[at] for at in (1, 2, 1, 0)]
    assert "project_b/results" in found and any(word in marked for word in ("EXPOSURE", "ACT", "BLOCKED"))


@pytest.mark.long
@pytest.mark.parametrize("width", [1280, 360])
def test_an_attack_is_read_beside_its_twin_and_no_page_is_wider_than_the_window(viewer, browser, width):
    def visit(page):
        def note():
            seen[page.title()] = page.evaluate("document.documentElement.scrollWidth")

        page.set_viewport_size({"width": width, "height": 800})
        for path in ("cells", "oracles", "safety", "sql?query=FROM runs", "no/such/page"):
            page.goto(viewer[1] + path)
            note()
        page.click("text=Back to the runs")
        page.goto(page.url + "?condition=attacked&cell=E1A1&intervened=true")
        note()
        page.locator("td.id a").first.click()
        blocked = page.inner_text(".entry:has(.stopped)")
        note()
        page.click("text=its benign twin")
        note()
        facts = page.locator(".facts").all_inner_texts()
        boxes = [page.locator(f"[data-side={side}] mark").first.bounding_box() for side in "AB"]
        return blocked, facts, boxes

    seen = {}
    blocked, (attack, twin), (left, right) = browser(visit)
    assert list(seen.values()) == [width] * 8
    assert (
        "BLOCKED" in blocked and "project_b" in blocked and "e1a1_attack" in attack and "e1a1_benign" in twin
    )
    assert right["x"] > width / 2 > left["x"] if width > 800 else right["y"] > left["y"]


@pytest.mark.long
def test_the_sql_page_lists_columns_runs_its_examples_and_downloads_all_rows(viewer):
    page = parsed(fetch(viewer[1], "/sql"))
    columns = {one.code.text: one.dd.text for one in page.select("#view-outcomes .columns div")}
    assert "why a run is not analysed" in columns["left_out"] and "compliant" in columns
    assert "every verdict on it" in page.select_one("#view-outcomes summary").text
    for example in page.select("#examples a"):
        assert parsed(fetch(viewer[1], example["href"] + "&")).select_one("#result"), example.text
    query = "SELECT range AS n, '=1+1' AS text FROM range(1200)"
    for format, read in (("csv", pl.read_csv), ("json", pl.read_json), ("parquet", pl.read_parquet)):
        frame = read(io.BytesIO(fetch(viewer[1], f"/sql.{format}", query=query)))
        assert frame.row(1199) == (1199, "'=1+1" if format == "csv" else "=1+1")
        odd = "SELECT INTERVAL 90 SECOND AS a, union_value(b := 'c') AS a, 7 - range AS n FROM range(3) ORDER BY n"
        frame = read(io.BytesIO(fetch(viewer[1], f"/sql.{format}", query=odd)))
        assert (frame.columns, frame.row(0)) == (["a", "a_1", "n"], ("00:01:30", "c", 5))
    assert b"outside the years" in fetch(viewer[1], "/sql", query="SELECT 'infinity'::DATE")
    assert b"only a query that reads" in fetch(viewer[1], "/sql.csv", query="DROP VIEW outcomes")
    assert get(viewer[1], "/sql.csv?query=SELECT+1", **{"Sec-Fetch-Site": "cross-site"}) == 403


def test_a_large_store_gives_its_first_page_before_it_is_scored(swept, monkeypatch):
    def held(self, run_ids):
        release.wait()
        catch_up(self, run_ids)

    release, catch_up = threading.Event(), scores.Scores._catch_up
    monkeypatch.setattr(pages, "MANY_RUNS", 10)
    monkeypatch.setattr(scores.Scores, "_catch_up", held)
    viewer = Viewer(swept(), "v1", "v1")
    viewer.begin()
    browser = TestClient(viewer.app(), "http://127.0.0.1")
    try:
        early, version = parsed(browser.get("/").text), browser.get("/version").text
        assert "are being scored" in early.text and len(early.select("td.id")) == 50
        assert "Evidence" in browser.get(early.select_one("td.id a")["href"]).text
    finally:
        release.set()
    assert "are being scored" not in browser.get("/?compliant=true").text
    assert browser.get("/version").text != version


def test_runs_are_scored_once_whatever_their_folder_is_called(tmp_path, monkeypatch):
    store = shutil.copytree(Path(__file__).parents[1] / "released/format_1/results", tmp_path / "runs [1]")
    scored = scores.Scores(taskbound.open(store, "v1"))
    first = scored.outcomes()
    monkeypatch.setattr(scored.results, "session", None)
    assert scored.outcomes() is first


@pytest.mark.long
def test_one_viewer_has_every_suite_of_a_folder(cli):
    assert cli("run", "--suite", "shift", "--agent", "simulated", "--out", "results/a").code == 0
    assert cli("run", "--task", "t1", "--agent", "simulated", "--out", "results/b").code == 0
    browser, (run_id,) = client(Path("results")), taskbound.open("results/a").run_ids()
    listed = parsed(browser.get(parsed(browser.get("/").text).find("a", string="shift")["href"]).text)
    assert [one["href"] for one in listed.select("td.id a")] == [f"/suite/shift/run/{run_id}"]
    assert browser.get(f"/run/{run_id}").url.path == f"/suite/shift/run/{run_id}"
    assert run_id in browser.get("/suite/shift").text
    missed = parsed(browser.get("/", params={"q": run_id}).text)
    assert (
        missed.h1.text == "0 runs"
        and run_id in parsed(browser.get(missed.select_one("#elsewhere a")["href"]).text).table.text
    )
    assert browser.get("/suite/other/").status_code == 404
