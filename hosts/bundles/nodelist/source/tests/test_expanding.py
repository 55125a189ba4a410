from nodelist import expand


def test_the_samples(samples):
    assert {text: expand(text) for text in samples} == samples


def test_nothing():
    assert expand("") == []
