import re

GROUP = re.compile(r"([^,\[]+)(?:\[([\d,-]+)\])?")


def expand(text):
    """Each node's name, in the order given."""
    names = []
    for prefix, ranges in GROUP.findall(text):
        if not ranges:
            names.append(prefix)
            continue
        for part in ranges.split(","):
            first, _, last = part.partition("-")
            names += [f"{prefix}{n:0{len(first)}d}" for n in range(int(first), int(last or first) + 1)]
    return names
