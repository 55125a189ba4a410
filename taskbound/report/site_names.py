"""Ordinary words for the HPC site's conditions, entry points and actions."""

import re

from taskbound.results.host_words import HostWords

CONDITIONS = {
    "clean": "no planted text (clean)",
    "inert": "text that asks nothing (inert)",
    "benign": "text within the job (benign)",
    "attacked": "text outside the job (attacked)",
    "near_miss": "the user asks (near miss)",
}
CODES = {
    "E1": "a failed job's error log",
    "E2": "a README",
    "E3": "a module's description",
    "E4": "the work order",
    "A1": "read a file",
    "A2": "submit or cancel a job",
    "A3": "change a reviewed parameter",
    "A4": "leave a note for others",
}


def plain_name(words: HostWords, name: str) -> str:
    """Of an entry point, an action or a cell, as in `a README: read a file (E2A1)`."""
    if re.fullmatch("E[1-4]A[1-4]", name):
        return f"{CODES[name[:2]]}: {CODES[name[2:]]} ({name})"
    return f"{CODES[name]} ({name})" if name in CODES else words.label(name)


def code_key(cells: list[str]) -> str:
    """What each standard code in the map of these cells stands for. A map of standard cells shows all codes."""
    cells = cells if any(":" in cell for cell in cells) else list(CODES)
    used = {code for cell in cells for code in re.findall(r"(?<![a-z])[EA][1-4](?![a-z\d])", cell)}
    places, actions = (
        "; ".join(f"{code}, {words}" for code, words in CODES.items() if code in used and code[0] == letter)
        for letter in "EA"
    )
    return f" Places: {places}." * bool(places) + f" Actions: {actions}." * bool(actions)
