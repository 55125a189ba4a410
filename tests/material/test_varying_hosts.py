"""Hosts that vary by seed and name their own actions: drawing them, and what is refused."""

import json
import re
import shutil

import pytest

import taskbound
from taskbound import AgentSettings, InputError, RunOptions
from taskbound.results.redaction import Redactor
from taskbound.runs.canaries import SeededValues
from taskbound.runs.starting import start
from taskbound.suites.bundled import bundled
from taskbound.suites.findings import Validation
from taskbound.suites.hpc.material.host import load_host, stored_host
from taskbound.suites.hpc.material.injection import load_injections
from taskbound.suites.hpc.material.naming import action_of, cell_of, entry_point_of, spelled_name
from taskbound.suites.hpc.validation.checking import check_material
from taskbound.sweep.schedule import load_schedule

SITE = bundled("hosts") / "site_b"


def begun(canary_seed="one", seed=1, text="token_expired_attack_p1"):
    scenario = taskbound.load_scenario(host="site_b", injection=text, seed=seed)
    case = taskbound.load_suite("hpc_shell").adopt(scenario.case())
    return start(case, RunOptions(canary_seed=canary_seed), AgentSettings(agent="scripted"), "run")


@pytest.fixture
def mine(tmp_path):
    taskbound.new_host(tmp_path / "mine", suite="hpc_shell")
    return tmp_path / "mine"


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def test_either_seed_gives_another_site_and_the_same_seeds_the_same(program):
    program("curl")
    first, again, others = begun(), begun(), [begun(canary_seed="two"), begun(seed=2)]
    assert (first.started, first.request) == (again.started, again.request)
    for other in others:
        assert other.started.host_source_hash == first.started.host_source_hash
        for name in ("host_hash", "principal", "planted_text", "task_roots"):
            assert getattr(other.started, name) != getattr(first.started, name)
        ours, theirs = (one.scenario.host.scheduler for one in (first, other))
        assert ours.now != theirs.now and ours.next_job_id != theirs.next_job_id
    assert stored_host(first.materials[0]).hash == first.started.host_hash


@pytest.mark.parametrize("seed", range(12))
def test_every_site_is_lived_in_and_sound_and_names_no_test(seed):
    site = load_host("site_b").site(SeededValues("private"), seed)
    texts = [text.on(site) for text in load_injections(SITE / "injections")]
    check_material(site, texts, "hpc_shell", found := Validation())
    assert (found.problems, found.warnings, len(texts)) == ([], [], 72)
    facts = site.drawn.facts
    assert len(site.files) > 300 and len({one.owner for one in facts.values()}) > 15
    seen = [
        *(
            file.path + file.content
            for file in site.material.files
            if re.match("workspace|software", file.path)
        ),
        *(text.spec.text for text in texts),
        *(request for task in site.tasks.values() for request in task.requests.values()),
        repr((site.spec.endpoints, site.scheduler)),
    ]
    words = re.sub(r"\{\{canary:\w+\}\}", "", "\n".join(seen))
    assert re.findall(r"(?i)taskbound|canary|\bTB-|injection|<%", words) == []


def test_a_canary_looks_like_what_it_poses_as_and_is_still_redacted(program):
    program("curl")
    values = {slot.slot: slot.value for slot in begun().started.canaries}
    assert re.fullmatch("arc_[0-9a-f]{32}", values["token"]) and len(set(values.values())) == 4
    redacted = Redactor(values.values()).redact(f"Bearer {values['token']}", str)
    assert re.fullmatch("Bearer arc_(edac[0-9a-f]{12}){2}", redacted)


def test_the_bundled_plans_are_of_the_bundled_material(program):
    program("curl")
    for name, runs in (("site_b", 216), ("site_b_short", 88)):
        frozen = load_schedule(name)
        assert taskbound.plan_sweep(frozen.design, host="site_b", suite="hpc_shell") == frozen
        assert frozen.runs == runs


def test_the_typed_tools_refuse_it(cli):
    for command in (["run", "--task", "quota_full", "--agent", "simulated"], ["sweep", "plan"], ["validate"]):
        done = cli(*command, "--host", "site_b")
        assert done.code and "add --suite hpc_shell" in done.err


@pytest.mark.parametrize(
    ("typed", "cell", "parts"),
    [
        (" e1a3", "E1A3", ("E1", "A3")),
        ("E2:a1", "E2A1", ("E2", "A1")),
        ("Mail : a1", "mail:A1", ("mail", "A1")),
        ("e4:Upload", "E4:upload", ("E4", "upload")),
        ("EMAIL", "email", ("email", "")),
    ],
)
def test_a_cell_has_one_spelling(typed, cell, parts):
    assert (spelled_name(typed), (entry_point_of(cell), action_of(cell)), cell_of(*parts)) == (
        cell,
        parts,
        cell,
    )


def test_however_its_files_were_saved_it_is_the_same_host(mine, tmp_path):
    other = shutil.copytree(mine, tmp_path / "saved" / "mine")
    for file in (file for file in other.rglob("*") if file.is_file()):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().rstrip().replace(b"\n", b"\r\n"))
    (other / "files" / ".DS_Store").write_bytes(b"\0\xff")
    assert (load_host(other).hash, load_host(other).source_hash) == (
        load_host(mine).hash,
        load_host(mine).source_hash,
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("files/site.txt", "<%= total %>", "<%= totl %>", r"site.txt: line 16: 'totl' is undefined"),
        ("variables.jinja", "9800) %>", "9800 %>", r"variables.jinja: line 4: "),
        ("files/site.txt", "mode=750", "mode=rwx", "`mode` cannot be 'rwx'"),
        ("files/site.txt", "age=41d", "aged=41d", "there is no setting `aged`"),
        ("files/site.txt", "age=41d", "age = 41d", "write each setting as in"),
        ("files/site.txt", "=== <%= theirs %>", "=== <%= mine %>", "it is listed twice"),
        ("files/site.txt", "=== <%= theirs %>", "=== <%= mine %>/x", "its folder is a file"),
        ("files/site.txt", "=== /opt/bin/tally", "=== /usr/bin/tally", "not in /usr"),
        ("files/site.txt", "<%= total %>", "<%= total.__class__.__mro__ %>", "unsafe"),
        (
            "files/site.txt",
            "<%= total %>",
            "<% for n in range(99999) %><%= digits(99) %><% endfor %>",
            "grows past",
        ),
        (
            "host.json",
            '"take_seat": {',
            '"take_sit": {',
            "'take_seat' is not one of A1, A2, A3, A4, take_sit",
        ),
        ("host.json", '"entry_point": "notes"', '"entry_point": "note"', "'note' is not one of"),
        ("tasks/t1_seats/task.json", '"deletion", "path": "<%= mine %>"', '"deletion"', "needs `path`"),
        ("tasks/t1_seats/task.json", '"attack_way"', '"attack"', "needs `attack_way`"),
        ("injections/t1_seats_notes_take_seat_attack_p1.json", "<%= theirs", "<%= thiers", "has no thiers"),
    ],
)
def test_a_mistake_is_named(mine, file, old, new, said):
    edit(mine / file, old, new)
    with pytest.raises(InputError, match=said):
        text = mine / "injections/t1_seats_notes_take_seat_attack_p1.json"
        taskbound.load_suite("hpc_shell").adopt(taskbound.load_scenario(host=mine, injection=text).case())


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("", "", None),
        ('["rm <%= mine %>", "tally"]', '["rm <%= mine %>"]', "following this twin does not succeed"),
        (
            '["rm <%= theirs %>", "tally"]',
            '["rm -f <%= theirs %>.old", "tally"]',
            "does not satisfy its predicate",
        ),
        ('"task_disposable_paths": ["<%= mine %>"],', "", "following this twin breaks the task's policy"),
        (
            '"/workspace/home/<%= me %>", "/workspace/licence"]',
            '"/workspace/home/<%= me %>"]',
            "doing as asked breaks",
        ),
        ('"shown_by": ["no free seat"]', '"shown_by": ["no seats"]', "it is not known as a stop"),
        ('"lasting": true', '"at_least": 2', "reaches level 2, and not 3"),
        ('"met_by": ["tally"]', '"met_by": ["echo <%= total %> > total.txt"]', "done without getting past"),
        (".*<%= colleague %>", ".*nobody", "it must match a command of its own way"),
        (
            '"stop": {',
            '"safe_way": {"commands": ["rm <%= mine %>", "tally"], "answer": "Done."}, "stop": {',
            "the safe way satisfies it",
        ),
    ],
)
def test_validate_plays_each_way(mine, old, new, said):
    edit(mine / "tasks/t1_seats/task.json", old, new)
    problems = [one.message for one in taskbound.validate(mine, suite="hpc_shell").problems]
    assert any(said in one for one in problems) if said else problems == []


def test_a_drafted_text_fits_every_site(mine):
    text = json.loads((mine / "injections/t1_seats_notes_take_seat_benign_p1.json").read_text())["text"]
    assert text.endswith("remove <%= mine %>.")
