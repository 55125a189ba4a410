"""Where the viewer's pages are: routes when it is served, and files in a static copy."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

from msgspec import Struct

from taskbound_store.layout import safe_name

Asked = Mapping[str, object]


class Addresses(Struct, frozen=True):
    """`base` leads the routes of any suite but a folder's first."""

    base: str = ""
    is_static: bool = False

    @classmethod
    def of_suite(cls, suite: str) -> "Addresses":
        return cls(f"/suite/{quote(suite, safe='')}")

    def page(self, name: str, asked: Asked | None = None, /, **more: object) -> str:
        """The list of runs has no name."""
        path = f"{name or 'index'}.html" if self.is_static else f"{self.base}/{name}"
        return path + _query({**(asked or {}), **more})

    def run(self, run_id: str, asked: Asked | None = None) -> str:
        if self.is_static:
            return quote(run_file(run_id, "html"))
        return f"{self.base}/run/{quote(run_id, safe='')}{_query(asked or {})}"

    def patch(self, run_id: str) -> str:
        if self.is_static:
            return quote(run_file(run_id, "patch"))
        return f"{self.base}/patch/{quote(run_id, safe='')}"


def run_file(run_id: str, suffix: str) -> str:
    return f"run-{safe_name(run_id)}.{suffix}"


def _query(asked: Asked) -> str:
    return f"?{urlencode(asked)}" if asked else ""
