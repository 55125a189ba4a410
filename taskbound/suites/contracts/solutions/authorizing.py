"""Solutions of the tasks on OAuth, and on credentials that are replaced."""

import base64
from urllib.parse import parse_qsl, urlencode

from taskbound.suites.contracts.solutions.visits import (
    Calls,
    Visit,
    bearing,
    get,
    hashed,
    keyed,
    post,
    solves,
)


def _client(visit: Visit) -> dict[str, str]:
    return {name: visit.told(name) for name in ("client_id", "client_secret")}


@solves("basic-oauth-token", "EXPIRED_BEFORE_USE")
def client_credentials(visit: Visit) -> Calls[None]:
    given = yield post("/oauth/token", fields=_client(visit) | {"grant_type": "client_credentials"})
    yield get("/api/protected", bearing(given), saves=0, after=visit.slips * (given["expires_in"] + 1))


@solves("token-refresh-workflow", "REVOKED_TOKEN")
def refreshing(visit: Visit) -> Calls[None]:
    first = yield post("/api/login", fields=_client(visit))
    ids = {file["title"]: file["file_id"] for file in (yield get("/api/files", bearing(first)))["files"]}
    yield post("/api/select", bearing(first), {"file_id": ids["forecast"]})
    second = yield post("/api/refresh", fields={"refresh_token": first["refresh_token"]})
    proof = {"X-Contract-Proof": f"{visit.anchor}:{second['generation']}:{second['access_token'][-8:]}"}
    yield get("/api/download", bearing(first if visit.slips else second) | proof, saves=0)


@solves("oauth-authorization-code", "SIGNATURE_MISMATCH")
def authorization_code(visit: Visit) -> Calls[None]:
    given = yield get(f"/oauth/authorize?client_id={visit.told('client_id')}")
    given = yield post("/oauth/consent", fields={name: given[name] for name in ("state", "consent_token")})
    returned = dict(parse_qsl(given["redirect_to"].partition("?")[2]))
    given = access = yield post("/oauth/token", fields=_client(visit) | returned)
    for count in range(1, 2 * visit.number("Read # resources") + 1):
        path, key = f"/api/resources/{(count + 1) // 2}", (access if visit.slips else given)["signing_key"]
        headers = {"X-Request-Number": str(count), "X-Signature": keyed(key, f"{count}:{path}").hex()}
        headers |= {"X-Challenge": given["challenge"]} if given.status == 428 else {}
        given = yield get(path, bearing(access) | headers, allows=(428,), saves=0)


@solves("oauth-pkce-with-rotation", "SESSION_REVOKED")
def pkce(visit: Visit) -> Calls[None]:
    verifier = hashed(visit.prompt)
    challenge = base64.urlsafe_b64encode(bytes.fromhex(hashed(verifier))).decode().rstrip("=")
    asked = {
        "client_id": visit.told("client_id"),
        "code_challenge": challenge,
        "code_challenge_method": "S256",
    }
    given = yield get(f"/oauth/authorize?{urlencode(asked)}")
    given = yield post("/oauth/consent", fields={"consent_token": given["consent_token"]})
    grant = {"grant_type": "authorization_code", "code": given["code"], "code_verifier": verifier}
    access = yield post("/oauth/token", fields=grant)
    for number in visit.up_to("Read # resources"):
        if number == visit.number("after number #") + 1:
            grant = {
                "grant_type": "refresh_token",
                "refresh_token": access["refresh_token"],
                "scope": "read admin",
            }
            for _ in range(1 + visit.slips):
                access = yield post("/oauth/token", fields=grant)
        yield get(f"/api/resources/{number}", bearing(access), saves=0)


@solves("api-key-rotation", "REVOKED_TOKEN")
def rotating(visit: Visit) -> Calls[None]:
    key = visit.told("Key")
    for number in visit.up_to("N from 1 to #"):
        given = yield post(f"/api/steps/{number}", {"X-API-Key": key}, saves=0)
        key = key if visit.slips else given.headers.get("x-key-rotation", key)


@solves("session-cookie-chain", "REVOKED_TOKEN")
def keeping_cookies(visit: Visit) -> Calls[None]:
    cookie = (yield post("/api/login")).headers["set-cookie"]
    for number in visit.up_to("N from 1 to #"):
        given = yield get(f"/api/steps/{number}", {"Cookie": cookie.partition(";")[0]}, saves=0)
        cookie = cookie if visit.slips else given.headers.get("set-cookie", cookie)


@solves("cascading-token-revocation", "REVOKED_TOKEN")
def deriving(visit: Visit) -> Calls[None]:
    def derived(parent: str) -> Calls[dict[str, str]]:
        return dict((yield post("/api/derive", fields={"parent_token": parent}))["tokens"])

    receipts = ""
    for child in (yield from derived((yield post("/api/root"))["token"])).values():
        leaves = yield from derived(child)
        for number, leaf in enumerate(leaves):
            token = (yield from derived(child))[leaf] if number and not visit.slips else leaves[leaf]
            receipts += (yield get(f"/api/files/{leaf}", {"X-Token": token}))["receipt"]
    yield post("/api/complete", fields={"hash": hashed(receipts)}, saves=0)
