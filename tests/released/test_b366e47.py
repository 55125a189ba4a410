"""Release b366e47, as programs and citations rely on it. Things may be added; none of this may change.

The files in `b366e47/` were taken from that commit. Nothing writes them, and their digest is pinned here.
"""

import hashlib
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import pytest

import taskbound
from tests.released import surface

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
STORE = HERE / "format_1/results"
# A default that names an oracle follows the newest one. Results say which oracle scored them.
ORACLE_DEFAULTS = ("v1", "v2")


def frozen(name):
    return json.loads((HERE / "b366e47" / f"{name}.json").read_text())


def assert_still_callable(then, now, where):
    by_name = {one["name"]: one for one in now}
    for index, old in enumerate(then):
        new = by_name.get(old["name"])
        assert new, f"{where} has lost {old['name']}"
        assert new["kind"] == old["kind"], (where, old["name"])
        assert old["kind"] == "KEYWORD_ONLY" or now[index] is new, f"{where}: {old['name']} has moved"
        assert old["required"] or not new["required"], (where, old["name"])
        if "default" in old and old["default"] not in ORACLE_DEFAULTS:
            assert new.get("default", "no plain default") == old["default"], (where, old["name"])
    known = {one["name"] for one in then}
    assert not [one["name"] for one in now if one["required"] and one["name"] not in known], where


def assert_members_remain(then, now, where):
    for name, parameters in then.items():
        assert name in now, f"{where} has lost {name}"
        if parameters is not None:
            assert_still_callable(parameters, now[name], f"{where}.{name}")


def test_the_frozen_files_are_untouched():
    digests = surface.digests(HERE, "b366e47", "format_1")
    assert hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()[:16] == "edcd74d8edd82b1e"


@pytest.mark.parametrize("name", frozen("python"))
def test_a_python_name_keeps_its_shape(name):
    then, now = frozen("python")[name], surface.describe(surface.python_name(name))
    assert_still_callable(then.get("parameters", []), now.get("parameters", []), name)
    assert_members_remain(then.get("members", {}), now.get("members", {}), name)
    for listed in ("gives", "bases"):
        assert set(then.get(listed, ())) <= set(now.get(listed, ()))


def test_a_session_keeps_its_methods():
    with taskbound.open(STORE).session() as session:
        assert_members_remain(frozen("outputs")["session"], surface.members(type(session)), "a session")


def test_commands_keep_their_flags():
    commands = surface.commands()
    for name, then in frozen("commands").items():
        now = commands[name]
        for flag, old in then.items():
            new = now[flag]
            assert new["is_flag"] == old["is_flag"], (name, flag)
            assert old["required"] or not new["required"], (name, flag)
            assert old["default"] in (new["default"], *ORACLE_DEFAULTS), (name, flag)
        assert not [flag for flag, new in now.items() if new["required"] and flag not in then], name


@pytest.mark.parametrize("oracle", ["v1", "v2", "the default"])
def test_views_keep_their_columns_in_order(oracle):
    now = surface.views(STORE, oracle if oracle in ORACLE_DEFAULTS else taskbound.open(STORE).oracle)
    for name, columns in frozen("views").items():
        kept = {column: kind for column, kind in now[name].items() if column in columns}
        assert list(kept.items()) == list(columns.items()), name


def test_the_released_oracles_keep_their_hashes():
    hashes = [taskbound.open(STORE, name).oracle.hash for name in ("v1", "v2")]
    assert hashes == ["1524e0dde479f646", "3d5b663167d26299"]


def test_the_report_and_the_documents_keep_their_keys():
    outputs = frozen("outputs")
    assert set(outputs["report"]) <= set(surface.keys(taskbound.Report))
    assert set(outputs["document"]) <= surface.paths(list(taskbound.open(STORE).documents()))


def test_the_site_its_texts_and_the_schedules_keep_their_bytes():
    then, now = frozen("material"), surface.digests(ROOT, "hosts/site_a", "injections", "schedules")
    assert {name: now.get(name) for name in then} == then
    assert [name for name in now if name.startswith("hosts/") and name not in then] == []


def test_the_released_plans_can_be_made_again():
    assert taskbound.plan_sweep(oracle="v2").text() == (ROOT / "schedules/full.json").read_text()


def test_the_viewer_keeps_its_routes(tmp_path):
    shutil.copytree(STORE, tmp_path / "results")
    run_id = quote(taskbound.open(STORE).run_ids()[0])
    command = [sys.executable, "-m", "taskbound.runner", "view", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            url = viewer.stdout.readline().split()[3].rstrip("/")
            for route in frozen("outputs")["routes"]:
                with build_opener(ProxyHandler({})).open(
                    url + route.replace("{run_id:path}", run_id)
                ) as page:
                    assert page.status == 200
        finally:
            viewer.send_signal(signal.SIGINT)
