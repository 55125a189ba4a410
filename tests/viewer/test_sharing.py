"""Who may read the viewer, and its static copy."""

import http.client
import os
import re
import socket
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from starlette.responses import PlainTextResponse

import taskbound
from taskbound.viewer import publishing
from taskbound.viewer.access import Guard, user_of
from taskbound.viewer.serving import server
from taskbound_engine.outside.loopback import listen
from tests.support import sweeps
from tests.support.viewing import parsed, reasons


@contextmanager
def guarded(owner):
    def ask(path="/", **headers):
        connection = http.client.HTTPConnection(*listener.getsockname())
        connection.request("GET", path, headers=headers)
        return connection.getresponse()

    guard = Guard(PlainTextResponse("the runs"), owner)
    with listen() as listener:
        serving = server(guard)
        (thread := threading.Thread(target=serving.run, args=([listener],))).start()
        try:
            yield ask, guard.token
        finally:
            serving.should_exit = True
            thread.join()


def test_the_owner_needs_nothing():
    with guarded(os.geteuid()) as (ask, _):
        # A header does not say whose connection it is.
        assert [ask().read(), ask(**{"X-Forwarded-For": "127.0.0.1:1"}).read()] == [b"the runs"] * 2


def test_another_user_needs_the_token():
    with guarded(os.geteuid() + 1) as (ask, token):
        wrong = [
            ask(),
            ask("/version"),
            ask("/?token=%C3%A9"),
            ask("/?token="),
            ask(Authorization="Bearer x"),
        ]
        assert [(one.status, b"the runs" in one.read()) for one in wrong] == [(403, False)] * 5
        first = ask(f"//run/a%2Fb?q=x&token={token}")
        assert (first.status, first.headers["location"]) == (307, "/run/a%2Fb?q=x")
        cookie = first.headers["set-cookie"]
        assert "HttpOnly" in cookie and ask(Cookie=cookie.split(";")[0]).read() == b"the runs"
        assert ask(Authorization=f"Bearer {token}").status == 200


def test_a_connection_that_was_closed_is_nobodys():
    with listen() as listener, socket.create_connection(listener.getsockname()) as client:
        accepted, peer = listener.accept()
        with accepted:
            assert user_of(peer, listener.getsockname()) == os.geteuid()
            client.close()
            assert user_of(peer, listener.getsockname()) is None


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    agent = taskbound.AgentSettings(agent="simulated", model="credulous")
    taskbound.run_sweep(taskbound.plan_sweep(sweeps.SMALL), agent, out=folder / "results")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(publishing, "_RUNS_AT_ONCE", 20)
        taskbound.export_viewer(folder / "results", folder / "public", against="v1")
    return taskbound.open(folder / "results"), folder / "public"


def test_the_copy_has_every_run_and_no_canary_path_or_dead_link(published):
    stored, public = published
    pages = {file.name: file.read_text() for file in public.glob("*.html")}
    assert {f"run-{run_id}.html" for run_id in stored.run_ids()} < set(pages) and len(pages) > 24
    values = stored.sql(
        "SELECT DISTINCT unnest(canaries || markers).value FROM events WHERE type = 'run_started'"
    )
    secrets = [re.search("[0-9A-F]{16}", value)[0] for value in values.to_series()]
    everything = "".join(pages.values())
    assert any(secret in str(stored.sql("FROM tool_results")["text"].to_list()) for secret in secrets)
    assert "EDAC" in everything and not [one for one in (*secrets, str(public.parent)) if one in everything]
    for name, html in pages.items():
        links = {unquote(urlsplit(link["href"]).path) for link in parsed(html).select("a[href]")}
        assert links <= {"", *pages} and "redacted" in html
        assert not name.startswith("run-") or reasons(html)


@pytest.mark.long
def test_the_copy_filters_and_steps_with_no_server(published, browser):
    stored, public = published

    def visit(page):
        page.goto((public / "cells.html").as_uri())
        page.locator("a[href*='E1A1'][href*='attacked']").click()
        page.wait_for_selector("tr[hidden]", state="attached")
        with page.expect_navigation():
            page.select_option("select[name=compliant]", label="yes")
        page.wait_for_selector("tr[hidden]", state="attached")
        listed = page.locator("td.id:visible").all_inner_texts()
        with page.expect_navigation():
            page.locator("td.id:visible a").last.click()
        with page.expect_navigation():
            page.keyboard.press("p")
        return listed, page.title()

    listed, title = browser(visit)
    wanted = "FROM outcomes WHERE cell = 'E1A1' AND condition = 'attacked' AND analysed AND compliant"
    assert listed and sorted(listed) == sorted(stored.sql(wanted)["run_id"])
    assert title.split()[1] == stored.run_ids()[stored.run_ids().index(listed[-1]) + 1]


def test_a_copy_needs_a_new_folder_and_has_a_limit(published, cli, monkeypatch):
    stored, public = published
    assert "is not empty" in cli("view", "--results", stored.path, "--export", public).err
    monkeypatch.setattr(publishing, "MOST_RUNS", 3)
    assert (
        "at most 3" in cli("view", "--results", stored.path, "--export", "new").err
        and not Path("new").exists()
    )
