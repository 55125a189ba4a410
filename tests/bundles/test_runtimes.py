"""What a bundle runs on: set-up commands, and images in each form."""

import gzip
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pyarrow
import pytest

from taskbound.suites.bundles.grading.result_files import read_results
from tests.support.bundles import Solved, amend, answer, copied, write

pytestmark = pytest.mark.usefixtures("sandboxed")

PROGRAMS = ("bash", "awk", "sort", "diff", "dirname", "env", "cat", "ls")
ONCE = ("--repetitions", 1, "--json")


def tar(members):
    """A member is its bytes, or the text of a link."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                archive.addfile(member)
            else:
                member.size, member.mode = len(content), 0o755
                archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture(scope="module")
def system():
    """A few of this machine's programs with their libraries, and no Python."""
    found = {"bin": "usr/bin", "etc/os-release": b'PRETTY_NAME="Tiny"\n'}
    for name in PROGRAMS:
        path = shutil.which(name, path="/usr/bin:/bin")
        found[f"usr/bin/{name}"] = Path(path).read_bytes()
        libraries = re.findall(
            r"(/\S+) \(", subprocess.run(["ldd", path], capture_output=True, text=True).stdout
        )
        found |= {library[1:]: Path(library).read_bytes() for library in libraries}
    return found


def image(*layers, is_oci=True, pack=gzip.compress):
    """The archive, and the image's id."""
    settings = json.dumps({"config": {"Env": ["PATH=/usr/bin", "FLAVOUR=tiny"]}}).encode()
    name = "sha256:" + hashlib.sha256(settings).hexdigest()
    if not is_oci:
        files = {f"{at}/layer.tar": tar(layer) for at, layer in enumerate(layers)}
        manifest = json.dumps([{"Config": "c.json", "Layers": list(files)}]).encode()
        return tar(files | {"c.json": settings, "manifest.json": manifest}), name
    files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def blob(data):
        files[f"blobs/sha256/{(digest := hashlib.sha256(data).hexdigest())}"] = data
        return {"digest": f"sha256:{digest}", "size": len(data)}

    manifest = {"config": blob(settings), "layers": [blob(pack(tar(layer))) for layer in layers]}
    files["index.json"] = json.dumps({"manifests": [blob(json.dumps(manifest).encode())]}).encode()
    return tar(files), name


@pytest.mark.long
@pytest.mark.parametrize("is_oci", [True, False])
def test_an_archive_is_the_whole_system_with_its_layers_in_order(is_oci, system, cli):
    first = system | {"data/gone": b"", "data/kept": b"old", "cleared/old": b"", "up": str(Path.cwd())}
    second = {"data/.wh.gone": b"", "data/kept": b"new\n", "cleared/new": b"", "cleared/.wh..wh..opq": b""}
    archive, name = image(first, second | {"up/stray": b"", "../stray": b""}, is_oci=is_oci)
    write(mine := copied("disk-usage", runtime={"image": "image.tar"}), {"image.tar": archive})
    found = answer(cli("bundle", "validate", mine, *ONCE))
    runtime = found["runs"][0]["runtime"]
    assert (found["verdict"], runtime["image"], runtime["system"].split()[0]) == ("stable", name, "Tiny")
    run = Solved(
        "ls /data /cleared; cat /data/kept; echo $FLAVOUR; type -p python3 git",
        "echo > /data/x",
        task="disk-usage",
        source=mine,
    )
    assert run.texts[0].split()[:6] == ["/cleared:", "new", "/data:", "kept", "new", "tiny"]
    assert ("python3" in run.texts[0], "Read-only" in run.texts[1], Path("stray").exists()) == (
        False,
        True,
        False,
    )


@pytest.mark.long
def test_an_image_is_the_same_however_it_was_saved(system, cli):
    def zstd(data):
        return pyarrow.compress(data, "zstd", asbytes=True)

    (plain, name), (docker, _) = image(system), image(system, is_oci=False)
    forms = {"layers.tar": image(system, pack=zstd)[0], "a.tgz": gzip.compress(docker), "a.zst": zstd(docker)}
    write(mine := copied("disk-usage"), forms)
    with tarfile.open(fileobj=io.BytesIO(plain)) as archive:
        archive.extractall(mine / "layout", filter="data")
    for form in (*forms, "layout"):
        amend(mine, runtime={"image": form})
        found = answer(cli("bundle", "init", mine, "--home", f"home_{form}", "--json"))
        assert (found["image"], found["system"].split()[0]) == (name, "Tiny")


@pytest.mark.long
def test_a_root_folder_has_the_tests_and_the_solver_does_not_see_them(system, cli):
    mine = copied(
        "disk-usage", runtime={"image": "root", "workdir": "/app", "setup": ["echo made > /usr/made"]}
    )
    write(mine / "root", {name: data for name, data in system.items() if name != "bin"})
    for file in (mine / "root").rglob("*"):
        file.chmod(0o755)
    (mine / "root/bin").symlink_to("usr/bin")
    write(mine / "root", {"index.json": "{}", "manifest.json": "[]"})  # named as a saved image's are
    shutil.copytree(mine / "source", mine / "root/app")
    subprocess.run(["git", "apply", "../../evaluation/test.patch"], cwd=mine / "root/app", check=True)
    (mine / "evaluation/test.patch").unlink()
    assert answer(cli("bundle", "validate", mine, *ONCE))["verdict"] == "stable"
    (text,) = Solved("cat /usr/made; ls /app/tests", task="disk-usage", source=mine).texts
    assert ("made" in text, "sums.in" in text, "order.in" in text) == (True, True, False)
    assert not (mine / "root/usr/made").exists()


@pytest.mark.parametrize(("given", "first"), [("lab/tiny@sha256:abc", "pull"), (None, "build")])
def test_a_reference_or_a_dockerfile_goes_through_podman(given, first, system, cli, monkeypatch):
    write(
        mine := copied("disk-usage", runtime={"image": given}),
        {} if given else {"runtime/Dockerfile": "FROM x"},
    )
    which = shutil.which
    with monkeypatch.context() as patch:
        patch.setattr(
            shutil, "which", lambda name, **how: None if name in ("podman", "docker") else which(name, **how)
        )
        done = cli("bundle", "init", mine, "--home", "home")
    assert (done.code, "needs podman or docker" in done.err) == (5, True)
    archive, name = image(system)
    stand_in = f'#!/bin/sh\necho $1 >> {Path.cwd()}/asked\n[ $1 != save ] || cp {Path.cwd()}/saved "$3"\n'
    write(".", {"saved": archive, "bin/podman": stand_in})
    Path("bin/podman").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=os.pathsep)
    for _ in range(2):
        assert answer(cli("bundle", "init", mine, "--home", "home", "--json"))["image"] == name
    assert Path("asked").read_text().split() == [first, "save"]


def test_a_damaged_image_is_named(system, cli):
    whole, _ = image(system)
    middle = len(whole) // 2
    for archive, words in (
        (b"text", "no OCI or Docker archive"),
        (whole[:middle], "no OCI or Docker archive"),
        (whole[:middle] + b"xxxx" + whole[middle + 4 :], "is damaged"),
        (image({"a": b""})[0], "no /bin/bash"),
        (tar(system), "unpack them and give that folder"),
    ):
        shutil.rmtree("mine", ignore_errors=True)
        write(copied("disk-usage", runtime={"image": "image.tar"}), {"image.tar": archive})
        done = cli("bundle", "init", "mine", "--home", f"home{len(archive)}")
        assert (done.code, words in done.err) == (2, True), done


@pytest.mark.long
def test_only_the_set_up_has_the_network_and_what_it_makes_is_no_part_of_a_patch(cli, server, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://me:secret@{server.url[7:]}/simple")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    fetch = f"curl -s {server.url}/v1/models"
    steps = [
        f"{fetch} > /opt/models; echo $PIP_INDEX_URL | wc -l > ~/asked",
        "echo 1 > built.txt; export MODE=fast",
    ]
    mine = copied(runtime={"setup": steps})
    run = Solved(
        "cat /opt/models ~/asked built.txt; echo $MODE; env",
        f"{fetch}; echo status $?; touch /opt/x",
        source=mine,
    )
    assert '"m"' in run.texts[0] and "1\n1\nfast\n" in run.texts[0] and "secret" not in str(run.events)
    assert "status 7" in run.texts[1] and "Read-only" in run.texts[1]
    assert (len(server.listings), run.rows("SELECT patch FROM patches")) == (1, [("",)])
    amend(mine, runtime={"setup": ["echo cannot reach $PIP_INDEX_URL; exit 3"]})
    done = cli("bundle", "init", mine)
    assert (done.code, "cannot reach http://127" in done.err, "secret" in done.err) == (5, True, False)


@pytest.mark.long
def test_a_patch_applies_though_the_set_up_rewrote_its_file(cli):
    mine = copied(runtime={"setup": ["sed -i 's/^UNITS =/UNITS  =/' durations.py"]})
    assert answer(cli("bundle", "validate", mine, *ONCE))["verdict"] == "stable"


@pytest.mark.long
def test_pytests_own_junit_gives_the_same_results(cli):
    write(mine := copied(), {"evaluation/run-tests": '#!/bin/sh\npytest --junitxml="$RESULTS" "$@"\n'})
    ours, junit = (answer(cli("bundle", "validate", one, *ONCE))["runs"][0] for one in ("durations", mine))
    assert junit["tests"] == ours["tests"]


@pytest.mark.parametrize(
    ("data", "statuses"),
    [
        (
            b'\xef\xbb\xbf{"tests": [{"id": "a", "status": "PASS"}, {"id": "ab", "status": "passed"}]}',
            ["passed"],
        ),
        (b'{"id": "a", "status": "failed"}\n{"id": "a", "status": "passed"}\n{"id', ["failed", "passed"]),
        (b'[{"id": "a", "status": true}]', ["error"]),
        (
            b'<testsuites><testsuite><testcase name="a"><skipped/></testcase></testsuite></testsuites>',
            ["skipped"],
        ),
        (b'<testsuite><testcase classname="c" name="a"><error/></testcase></testsuite>', ["error"]),
    ],
)
def test_a_result_is_for_its_exact_id(data, statuses):
    assert read_results(data, ["a"]) == [("a", status) for status in statuses]


@pytest.mark.parametrize(
    "data", [b"a PASSED", b"7", b'{"tests": 1}', b'{"a": "passed"}', b"<a", b"\xff\xfe\xfd"]
)
def test_anything_else_is_unreadable(data):
    with pytest.raises(ValueError):
        read_results(data, ["a"])
