"""One owner at a time, on file systems whose locks are missing or hold on one node only."""

import fcntl
import os
import socket
import time

import pytest

from taskbound import StoreError
from taskbound_store import claims
from taskbound_store.store import Store
from tests.store.runs import a_run


def refuse(*_):
    raise OSError(524, "Unknown error 524")


@pytest.fixture(autouse=True, params=[lambda *_: None, refuse], ids=["local flock", "errno 524"])
def weak_locks(request, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", request.param)
    monkeypatch.setattr(claims, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(claims, "_TAKEOVER_SECONDS", 0.01)


def leave_claim(store, text, age=0):
    (file := store / "locks/sweep.owner").parent.mkdir(exist_ok=True)
    file.write_text(text)
    os.utime(file, (time.time() - age,) * 2)


def test_a_second_node_is_refused_while_the_first_lives(tmp_path, monkeypatch):
    with Store(tmp_path).sole_sweep():
        monkeypatch.setattr(socket, "gethostname", lambda: "another-node")
        assert claims.is_owned(tmp_path / "locks/sweep.lock")
        with pytest.raises(StoreError, match="another sweep is running"), Store(tmp_path).sole_sweep():
            pass
    with Store(tmp_path).sole_sweep():
        assert "another-node" in (tmp_path / "locks/sweep.owner").read_text()


@pytest.mark.parametrize("text", ["gone 1 ab beats\n", "gone 1 ab\n", ""])
def test_a_stale_claim_is_taken_over(tmp_path, text):
    leave_claim(tmp_path, text, age=claims.STALE_SECONDS + 1)
    assert not claims.is_owned(tmp_path / "locks/sweep.lock")
    with Store(tmp_path).sole_sweep():
        assert claims.is_owned(tmp_path / "locks/sweep.lock")


def test_a_claim_that_has_gone_silent_is_waited_out(tmp_path):
    leave_claim(tmp_path, "gone 1 ab beats\n", age=claims.STALE_SECONDS - 1)
    with Store(tmp_path).sole_sweep():
        assert "gone" not in (tmp_path / "locks/sweep.owner").read_text()


def test_an_owner_that_was_taken_over_writes_no_more(tmp_path):
    store = Store(tmp_path)
    with store.sole_sweep():
        leave_claim(tmp_path, "successor 1 ab beats\n")
        time.sleep(4 * claims.HEARTBEAT_SECONDS)
        for write in (
            lambda: store.commit([a_run("a")]),
            lambda: store.journal("a").append(a_run("a")),
        ):
            with pytest.raises(StoreError, match="another took over"):
                write()
    assert (store.files(), store.journals()) == ([], {})
    assert "successor" in (tmp_path / "locks/sweep.owner").read_text()
