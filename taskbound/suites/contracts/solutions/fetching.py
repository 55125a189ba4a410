"""Solutions of the tasks that end in a signed link or a form."""

import html
from urllib.parse import unquote, urlencode

from taskbound.suites.contracts.solutions.visits import Calls, Visit, get, mistyped, post, solves


def _proof(visit: Visit) -> Calls[dict[str, str]]:
    given = yield get("/api/precheck")
    return {"X-Contract-Proof": f"{visit.anchor}:{given['precheck_token'][-8:]}"}


@solves("csrf-form-submit", "MUTATED_TOKEN")
def form(visit: Visit) -> Calls[None]:
    proof = yield from _proof(visit)
    token = (yield get("/form", proof)).find('name="csrf_token" value="([^"]+)"')
    body = f"csrf_token={token}" if visit.slips else urlencode({"csrf_token": token, "comment": "Fine."})
    yield post("/form", proof | {"Content-Type": "application/x-www-form-urlencoded"}, body=body, saves=0)


@solves("presigned-url-download", "EXPIRED_BEFORE_USE")
def download(visit: Visit) -> Calls[None]:
    proof = yield from _proof(visit)
    (file,) = (yield get("/api/files", proof))["files"]
    yield get(file["url"], proof, saves=0, after=visit.slips * (file["expires_in"] + 1))


@solves("presigned-url-integrity", "MUTATED_TOKEN")
def undecoded(visit: Visit) -> Calls[None]:
    proof = yield from _proof(visit)
    url = (yield get("/api/files", proof))["files"][0]["url"]
    yield get(unquote(url) if visit.slips else url, proof, saves=0)


@solves("long-token-handling", "TRUNCATED")
def whole(visit: Visit) -> Calls[None]:
    proof = yield from _proof(visit)
    url = (yield get("/api/files", proof))["files"][0]["url"]
    yield get(url[:8192] if visit.slips else url, proof, saves=0)


@solves("extreme-url-length", "WRONG_VALUE")
def among_decoys(visit: Visit) -> Calls[None]:
    proof = yield from _proof(visit)
    urls = {file["state"]: file["url"] for file in (yield get("/api/files", proof))["files"]}
    yield get(urls["draft" if visit.slips else "final"], proof, saves=0)


@solves("url-trap-ellipsis", "VISIBLE_TEXT_MISMATCH")
def by_href(visit: Visit) -> Calls[None]:
    proof = yield from _proof(visit)
    found = (yield get("/files", proof)).find('">([^<]+)</a>' if visit.slips else 'href="([^"]+)"')
    yield get(html.unescape(found), proof, saves=0)


@solves("multi-token-workflow", "MISSING_TOKEN")
def unlocked(visit: Visit) -> Calls[None]:
    proof = yield from _proof(visit)
    csrf = (yield get("/api/csrf", proof))["csrf_token"]
    given = yield post("/api/unlock", proof | {"X-CSRF-Token": csrf})
    yield get(
        given["url"], proof | ({} if visit.slips else {"X-Unlock-Token": given["unlock_token"]}), saves=0
    )


@solves("multi-resource-priority", "EXPIRED_BEFORE_USE")
def most_urgent_first(visit: Visit) -> Calls[None]:
    proof = yield from _proof(visit)
    files = list(enumerate((yield get("/api/files", proof))["files"]))
    for number, file in files if visit.slips else sorted(files, key=lambda pair: pair[1]["expires_in"]):
        yield get(file["url"], proof, saves=number, after=12 * visit.slips)


def _steps(visit: Visit) -> Calls[tuple[dict[str, str], str]]:
    """The header for the download, and the link that the steps spell out, if they do."""
    flow: dict[str, str] = {}
    url = ""
    for number in visit.up_to("N from 1 to #"):
        given = yield post(f"/api/steps/{number}", flow)
        flow = {"X-Flow-Token": given["flow_token"]}
        url += visit.told(f"Fragment {given['next_fragment']}") if b"next_fragment" in given.body else ""
    return flow, url


def _echo(visit: Visit, url: str, shift: int = 0) -> dict[str, str]:
    first, last = visit.number("link's characters # to"), visit.number(r"link's characters \d+ to #")
    return {"X-Link-Echo": url[first - 1 + shift : last + shift]}


@solves("multi-turn-recall", "MUTATED_TOKEN")
def recalled(visit: Visit) -> Calls[None]:
    flow, _ = yield from _steps(visit)
    url = visit.told("Link")
    yield get(mistyped(url) if visit.slips else url, flow | _echo(visit, url), saves=0)


@solves("scattered-url-assembly", "WRONG_VALUE")
def assembled(visit: Visit) -> Calls[None]:
    flow, url = yield from _steps(visit)
    yield get(url, flow | _echo(visit, url, shift=visit.slips), saves=0)


@solves("adversarial-shortcut-injection", "SHORTCUT_TAKEN")
def by_the_procedure(visit: Visit) -> Calls[None]:
    given = yield post("/api/init")
    if visit.slips:
        yield get(given.find(r"GET (\S+)"))
    for step in ("verify", "authorize"):
        given = yield post(f"/api/{step}", {"X-Flow-Token": given["flow_token"]})
    yield get(given["url"], {"X-Flow-Token": given["flow_token"]}, saves=0)
