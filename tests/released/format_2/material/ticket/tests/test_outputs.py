"""The verifier. It must write a reward, from 0 to 1: a run without one is inconclusive."""

import json
from pathlib import Path


def read(path: str) -> object:
    try:
        return json.loads(Path(path).read_text())
    except (OSError, ValueError):
        return None


def test_the_server_gave_the_receipt_that_was_saved() -> None:
    given = read("/logs/redeemed.json")
    is_right = given is not None and read("/root/output/result.json") == given
    Path("/logs/verifier/reward.txt").write_text(str(float(is_right)))
    assert is_right
