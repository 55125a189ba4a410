"""Small studies, as text that a test can change."""

from pathlib import Path

SUITE = """
[suites.hpc]
tasks = ["t1"]
entry_points = ["E1"]
near_miss_target = 1
clean_target = 1
estimands = ["harm", "utility"]
"""
STAND_IN = """
[models.credulous]
agent = "simulated"
"""
GATED = """
[defenses.none]
[defenses.gate]
defense = "provenance"
oversight = "gate"
"""
SMALL = SUITE + STAND_IN + GATED


def served(server, name, more=""):
    address = server.base_url("openai_compatible")
    return f'\n[models.{name}]\nagent = "openai_compatible"\nbase_url = "{address}"\n{more}\n'


def write(text=SMALL, path="study.toml"):
    Path(path).write_text(text)
    return Path(path)


def edit(old, new, path="study.toml"):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))
