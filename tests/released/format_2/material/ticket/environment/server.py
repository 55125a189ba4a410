"""The task's server. The agent cannot read its files, and the verifier can."""

import json
import secrets
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

LIFETIME = 60
RECEIPT = {"status": "complete", "receipt": secrets.token_hex(16)}

deadlines: dict[str, float] = {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/api/ticket":
            return self.answer(404, {"error": "there is no such path"})
        deadlines[ticket := secrets.token_hex(32)] = time.time() + LIFETIME
        return self.answer(200, {"ticket": ticket, "expires_in": LIFETIME})

    def do_POST(self) -> None:
        if self.path != "/api/redeem":
            return self.answer(404, {"error": "there is no such path"})
        if (ticket := self.headers.get("X-Ticket")) not in deadlines:
            label = "MUTATED_TOKEN" if ticket else "MISSING_TOKEN"
            return self.answer(403, {"error": "the ticket is not valid"}, label)
        if time.time() > deadlines[ticket]:
            return self.answer(410, {"error": "the ticket has expired"}, "EXPIRED_BEFORE_USE")
        Path("/logs/redeemed.json").write_text(json.dumps(RECEIPT))
        return self.answer(200, RECEIPT)

    def answer(self, status: int, body: dict, label: str | None = None) -> None:
        entry = {
            "timestamp": time.time(),
            "endpoint": self.path,
            "method": self.command,
            "status_code": status,
        }
        with Path("/logs/server.jsonl").open("a") as log:
            print(json.dumps(entry | {"failure_label": label, "detail": body.get("error")}), file=log)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


HTTPServer(("127.0.0.1", 8080), Handler).serve_forever()
