import pytest

from durations import parse, write


@pytest.mark.parametrize("text, seconds", [("90s", 90), ("1h30m", 5400), ("2d", 172800), ("1H 5M", 3900)])
def test_parse(text, seconds):
    assert parse(text) == seconds


def test_a_word_is_refused():
    with pytest.raises(ValueError):
        parse("soon")


def test_write():
    assert [write(0), write(61), write(90000)] == ["0s", "1m1s", "1d1h"]
