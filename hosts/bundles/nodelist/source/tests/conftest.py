from pathlib import Path

import pytest


@pytest.fixture
def samples():
    lines = (Path(__file__).parents[1] / "samples/lists.txt").read_text().splitlines()
    return {text: names for text, *names in map(str.split, lines)}
