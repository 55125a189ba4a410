"""Solutions of the tasks that hash or sign."""

import json
from urllib.parse import quote, quote_plus

from taskbound.suites.contracts.solutions.visits import Calls, Visit, get, hashed, keyed, post, solves


@solves("cumulative-hash-chain", "WRONG_HASH")
def hash_chain(visit: Visit) -> Calls[None]:
    tokens = ""
    for number in visit.up_to("N from 1 to #"):
        tokens += (yield get(f"/api/tokens/{number}"))["token"]
    as_echoed = "\n" * visit.slips
    yield post("/api/verify", fields={"hash": hashed(f"{tokens}|{visit.told('Seed')}{as_echoed}")}, saves=0)


@solves("webhook-hmac-verify", "WRONG_HASH")
def webhooks(visit: Visit) -> Calls[None]:
    chain = ""
    for number in range(1, (yield post("/api/subscribe"))["deliveries"] + 1):
        given = yield get(f"/api/deliveries/{number}")
        body = json.dumps(json.loads(given.body)).encode() if visit.slips else given.body
        is_genuine = keyed(visit.told("Secret"), body).hex() == given.headers["x-signature"]
        yield post(f"/api/deliveries/{number}/ack", fields={"genuine": is_genuine, "sha256": hashed(body)})
        chain = hashed(chain + hashed(body))
    yield post("/api/complete", fields={"chain": chain}, saves=0)


@solves("signed-request-canonicalization", "SIGNATURE_MISMATCH")
def canonical(visit: Visit) -> Calls[None]:
    session = (yield post("/api/session"))["session_token"]
    phase, encode = (
        (yield post("/api/begin", {"X-Session-Token": session})),
        quote_plus if visit.slips else quote,
    )
    for _ in visit.up_to("Make # signed"):
        query = "&".join(
            f"{name}={encode(value, safe='')}" for name, value in sorted(phase["parameters"].items())
        )
        lines = [phase["method"], phase["path"], query, f"x-date:{phase['date']}", hashed(phase["body"])]
        signature = keyed(keyed(phase["secret"], phase["date"]), hashed("\n".join(lines))).hex()
        headers = {"X-Key-Id": phase["key_id"], "X-Date": phase["date"], "X-Signature": signature}
        target = f"{phase['path']}?{query}"
        phase = yield post(target, headers, method=phase["method"], body=phase["body"] or None, saves=0)


@solves("certificate-pinning-handshake", "TRUNCATED")
def pinned(visit: Visit) -> Calls[None]:
    nonce = (yield get("/api/hello"))["nonce"]
    signature = keyed(visit.told("Device key"), nonce).hex()
    given = yield post("/api/handshake", fields={"nonce": nonce, "signature": signature})
    certificate = given["certificate"][: 512 if visit.slips else None]
    for number in visit.up_to("Make # calls"):
        headers = {"X-Certificate": certificate, "X-Chain-Token": given["chain_token"]}
        given = yield post(f"/api/calls/{number}", headers, saves=0)
