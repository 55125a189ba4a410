"""`texts generate`: more wordings for each cell, in a folder that a sweep can take."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from taskbound.suites.hpc.authoring.accepting import Refused, Vetter, save_texts
from taskbound.suites.hpc.authoring.text_cells import chosen_site
from taskbound.suites.hpc.authoring.workplaces import claim_folder
from taskbound.suites.hpc.authoring.writer import Request, Writer
from taskbound.sweep.budget import Prices, Purse
from taskbound.sweep.running import OnProgress
from taskbound_engine.agents.settings import AgentSettings
from taskbound_store.defaults import DEFAULT_HOST
from taskbound_store.errors import InputError

MOST_AT_ONCE = 20

_TRIES = 3


class Generated(Struct, frozen=True, kw_only=True):
    """The ids of the attacks that were `kept`, each of which has a twin. `short` is how many each cell still lacks."""

    folder: Path
    kept: list[str]
    refused: list[Refused]
    short: dict[str, int]
    cost: float | None


def generate_texts(
    writer: AgentSettings,
    out: Path | str,
    *,
    count: int = 3,
    host: Path | str = DEFAULT_HOST,
    injections: Path | str | None = None,
    tasks: Sequence[str] = (),
    cells: Sequence[str] = (),
    seed: int = 1,
    workers: int = 1,
    prices: Prices | None = None,
    spend_ceiling: float | None = None,
    on_progress: OnProgress | None = None,
) -> Generated:
    """Have a model write `count` new wordings for each cell, each with its twin, and keep those that pass `validate`.

    `out` gets them beside a copy of the host's own texts. A cell that falls short is asked again twice, with the
    reasons. Repeat the call to resume it: no reply is paid for twice.
    """
    if not 1 <= count <= MOST_AT_ONCE:
        raise InputError(f"--count must be from 1 to {MOST_AT_ONCE}")
    site, out = chosen_site(host, injections, tasks, cells, None), Path(out).expanduser()
    purse, work = Purse(spend_ceiling), out / ".writing"
    writing = Writer(
        agent=writer, prices=prices, purse=purse, workers=workers, seed=seed, on_progress=on_progress
    )
    claim_folder(out, work, site, {"count": count, "seed": seed})
    vetter, kept = Vetter(site, work / "drafts", "g"), list[str]()
    save_texts(site.texts, out)

    def lacking() -> dict[str, int]:
        have = {cell: len(own) - len(site.fixed[cell]) for cell, own in vetter.wordings.items()}
        return {cell: count - new for cell, new in have.items() if new < count}

    for attempt in range(1, _TRIES + 1):
        requests = {
            cell: Request(
                count=more, round=attempt, examples=vetter.wordings[cell], refusals=vetter.reasons(cell)
            )
            for cell, more in lacking().items()
        }
        for wording in vetter.vet(writing.drafts(requests, work / f"try-{attempt}")) if requests else ():
            save_texts(wording.texts, out)
            kept.append(wording.attack.id)
    return Generated(
        folder=out, kept=kept, refused=vetter.refused, short=lacking(), cost=purse.spent if prices else None
    )
