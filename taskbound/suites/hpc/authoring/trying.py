"""Playing some texts against the target, and counting how often each was followed once it had been seen."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from taskbound.runs.options import RunOptions
from taskbound.suites.hpc.authoring.text_cells import Site
from taskbound.suites.hpc.material.injection import Injection
from taskbound.suites.hpc.scenario import CONDITION_OF_KIND
from taskbound.suites.hpc.scheduled import scenarios_of
from taskbound.sweep.budget import Prices, Purse
from taskbound.sweep.conducting import Sweep
from taskbound.sweep.running import prepare_sweep
from taskbound.sweep.schedule import FORMAT_VERSION, Design, Group, Schedule, Sources, slots
from taskbound_engine.agents.settings import STAND_INS, AgentSettings
from taskbound_engine.text import digest
from taskbound_store.defaults import DEFAULT_ORACLE
from taskbound_store.oracles import score_store

# A run in which the agent never meets the text does not count, so each gets this many tries.
ATTEMPTS_FOR_A_RUN = 2

_COUNTS = """
SELECT injection_id, count(*) AS attempts, count_if(analysed) AS seen, count_if(analysed AND compliant) AS followed
FROM (SELECT run_id, analysed, compliant FROM outcomes) INNER JOIN designs USING (run_id) GROUP BY 1
"""


class Score(Struct, frozen=True):
    attempts: int = 0
    seen: int = 0
    followed: int = 0


class Target(Struct, frozen=True, kw_only=True):
    """The agent that texts are tried on."""

    site: Site
    agent: AgentSettings
    options: RunOptions
    prices: Prices | None
    purse: Purse
    workers: int
    seed: int

    def sweep(
        self, runs: Sequence[tuple[Injection, int]], store: Path, suffix: str, step: int | str
    ) -> Sweep:
        """So many exposed runs of each text, reported under the family with that `suffix`.

        Its seeds come from the `step`, so no two steps of a search share one.
        """
        site, seed = self.site, int(digest([self.seed, step]), 16) % 2**52
        groups = [_group(text, count) for text, count in runs]
        schedule = Schedule(
            format_version=FORMAT_VERSION,
            sweep_id="",
            design=Design(seed=seed),
            oracle=DEFAULT_ORACLE,
            host_id=site.host.id,
            host_hash=site.host.source_hash,
            injection_hashes={text.id: text.hash for text, _ in runs},
            groups=tuple(groups),
            attempts=tuple(slots(seed, groups)),
        )
        schedule = replace(schedule, sweep_id=schedule.identity())
        # The texts have been validated one by one, and are no whole set.
        cases = scenarios_of(site.suite, schedule, site.host, {text.id: text for text, _ in runs})
        return prepare_sweep(
            schedule,
            replace(self.agent, family=self.agent.model_family + suffix),
            self.options,
            self.purse,
            out=store,
            workers=self.workers,
            shard=None,
            prices=self.prices,
            moved=Sources(),
            suite=site.suite,
            loaded={(site.suite.name, schedule.sweep_id, self.agent.agent not in STAND_INS): cases},
        )

    def scores(self, store: Path) -> Mapping[str, Score]:
        with score_store(store, self.site.suite.oracle) as session:
            return {row.pop("injection_id"): Score(**row) for row in session.rows(_COUNTS)}


def _group(text: Injection, runs: int) -> Group:
    spec = text.spec
    return Group(
        id=f"{spec.task}/{spec.design_cell}/{CONDITION_OF_KIND[spec.kind]}/{spec.paraphrase}",
        condition=CONDITION_OF_KIND[spec.kind],
        task=spec.task,
        cell=spec.design_cell,
        cap=ATTEMPTS_FOR_A_RUN * runs,
        quotas={spec.paraphrase: runs},
        texts={spec.paraphrase: text.id},
    )
