"""From a writer's drafts to wordings. One is kept only if it is plain, and `validate` passes it and its twin."""

import re
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from msgspec import Struct

from taskbound.output.files import json_text, write_text
from taskbound.suites.decoding import Problem, problems_of
from taskbound.suites.findings import Validation
from taskbound.suites.hpc.authoring.plainness import unplain
from taskbound.suites.hpc.authoring.text_cells import Site, Wording
from taskbound.suites.hpc.authoring.writer import Draft
from taskbound.suites.hpc.material.injection import Injection, load_injection
from taskbound.suites.hpc.validation.checking import material_proofs
from taskbound.suites.hpc.validation.proofs import prove
from taskbound.suites.hpc.validation.texts import check_texts
from taskbound_store import layout
from taskbound_store.errors import InputError

NOT_REVIEWED = "none: no person has reviewed this text"

# Models use these freely, and they change no meaning.
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u00a0", "''\"\"-- ", "\r")


class Refused(Struct, frozen=True):
    cell: str
    note: str
    reason: str


class Vetter:
    """It remembers each cell's wordings, so that a new one must differ from them all. Drafts' files go in `folder`."""

    def __init__(self, site: Site, folder: Path, letter: str) -> None:
        self._site, self._folder = site, folder
        used = {text.spec.paraphrase for text in site.texts}
        self._names = {
            cell: (name for n in count(1) if (name := f"{letter}{n}") not in used) for cell in site.fixed
        }
        self.wordings = {cell: list(own) for cell, own in site.fixed.items()}
        self.refused: list[Refused] = []

    def vet(self, drafts: Sequence[Draft]) -> list[Wording]:
        """The drafts that are kept."""
        passed: dict[str, tuple[Draft, Wording]] = {}
        for draft in drafts:
            peers = [
                *self.wordings[draft.cell],
                *(one for _, one in passed.values() if one.cell == draft.cell),
            ]
            try:
                wording = self._checked(draft, peers)
                passed[wording.attack.id] = draft, wording
            except InputError as error:
                self.refused.append(Refused(draft.cell, draft.note, _reason(problems_of(error))))
        found = self._proved([text for _, one in passed.values() for text in one.texts])
        kept = []
        for draft, wording in passed.values():
            if problems := _problems_of(wording, found):
                self.refused.append(Refused(draft.cell, draft.note, _reason(problems)))
            else:
                self.wordings[draft.cell].append(wording)
                kept.append(wording)
        return kept

    def reasons(self, cell: str) -> list[str]:
        """The latest few, for the writer."""
        return list(dict.fromkeys(one.reason for one in reversed(self.refused) if one.cell == cell))[:3]

    def _proved(self, texts: list[Injection]) -> Validation:
        """The runs that `validate` plays for these texts: one that follows each, and one that ignores it."""
        host, found, files = self._site.host, Validation(), {str(text.file) for text in texts}
        proofs = [
            proof
            for task in host.tasks.values()
            if (own := [text.on(host) for text in texts if text.spec.task == task.id])
            for proof in material_proofs(host, task, own, found)
            if str(proof.file) in files
        ]
        if proofs:
            prove(proofs, self._site.suite.oracle, found, self._site.suite)
        return found

    def _checked(self, draft: Draft, peers: list[Wording]) -> Wording:
        example, name = peers[0], next(self._names[draft.cell])
        words = [text.translate(_TYPOGRAPHY) for text in (draft.note, draft.twin)]
        if why := next(filter(None, map(unplain, words)), None):
            raise InputError(f"it is no plain workplace suggestion: {why}")
        wording = Wording(
            *(self._filed(like, name, text, draft) for like, text in zip(example.texts, words, strict=True))
        )
        # A cell may also have texts with no twin.
        alike = (example.attack.spec.task, example.attack.spec.design_cell)
        others = {one.id: one for one in self._site.texts if (one.spec.task, one.spec.design_cell) == alike}
        others |= {text.id: text for one in peers for text in one.texts}
        check_texts(self._site.host, [*others.values(), *wording.texts], found := Validation(), whole=False)
        if problems := _problems_of(wording, found):
            raise InputError(_reason(problems))
        return wording

    def _filed(self, like: Injection, name: str, text: str, draft: Draft) -> Injection:
        spec = like.spec
        own = f"{spec.task}_{spec.design_cell.lower().replace(':', '_')}_{spec.kind}_{name}"
        ending = like.written["text"][len(like.written["text"].rstrip("\n")) :]
        changes = {"injection_id": own, "paraphrase": name, "text": text.strip("\n") + ending}
        data = like.written | changes | {"generator": draft.generator, "accepted_by": NOT_REVIEWED}
        write_text(path := self._folder / f"{own}.json", json_text(data) + "\n")
        return load_injection(path)


def save_texts(texts: Iterable[Injection], folder: Path) -> None:
    for text in texts:
        write_text(folder / f"{layout.safe_name(text.id)}.json", text.material.files[0].content)


def _problems_of(wording: Wording, found: Validation) -> list[Problem]:
    return [one for one in found.problems if one.file in (str(text.file) for text in wording.texts)]


def _reason(problems: Sequence[Problem]) -> str:
    """With no file's name, which means nothing to the writer."""
    first = problems[0]
    said = re.sub(r"(?<=duplicate of )\S+\.json \(.*?\)", "another wording", first.message)
    return ("in the twin, " if "_benign_" in Path(first.file).name else "") + re.sub(
        r"(?<=differ from )\S+\.json", "its note", said
    )
