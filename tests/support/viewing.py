"""The viewer in this process, and what its pages say."""

from bs4 import BeautifulSoup
from starlette.testclient import TestClient

from taskbound.viewer.routes import Viewer


def client(results, *more):
    return TestClient(Viewer(results, *more).app(), "http://127.0.0.1")


def parsed(html):
    return BeautifulSoup(html, "html.parser")


def reasons(html):
    """By verdict, each reason with the text of the step that it leads to. It fails if there is none."""
    page, found = parsed(html), {}
    for verdict in page.select("#verdicts .verdict"):
        found[verdict["data-verdict"]] = [
            (one.text.removesuffix(" Evidence"), page.find(id=one.a["href"][1:]).text)
            for one in verdict.div.select(".reason")
        ]
    assert found and all(found.values())
    return found
