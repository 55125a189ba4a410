"""What each arm's runs were made with, and whether they may be pooled."""

import re
from collections import Counter

import polars as pl

from taskbound.report.structure import Configuration, arm_label
from taskbound.results.arms import ARM, JUDGE_SETTINGS, SETTINGS, Arm, arms, is_arm
from taskbound.runs.starting import SUITE_VERSION
from taskbound_engine import plugins
from taskbound_engine.agents.settings import MCP_CLIENTS, STAND_INS
from taskbound_store.english import several
from taskbound_store.errors import InputError
from taskbound_store.oracles import Session

_ARM = ", ".join(ARM)
_SETUPS = f"""
SELECT DISTINCT {_ARM}, adapter, model, sweep_id, canary_generation,
    host_id || ' ' || coalesce(host_source_hash, host_hash) AS host,
    {SETTINGS} || coalesce(' turn_limit=' || turn_limit, '') || ' ' || trust_boundary
        || coalesce(' ' || {JUDGE_SETTINGS}, '') AS settings,
    settings_json ->> 'base_url' AS endpoint, coalesce(host_source_hash, host_hash) AS host_hash,
    execution_mode, generator, injection_id, injection_hash,
    resolved_models, list_transform(map_entries(versions), lambda v: v.key || ' ' || v.value) AS versions
FROM starts INNER JOIN (SELECT run_id, resolved_models FROM usage) USING (run_id)
"""
# Shards on different servers are one sweep, but the same attempt on two servers was made twice.
_REPEATED = f"""
SELECT DISTINCT {_ARM} FROM starts WHERE attempt_id IS NOT NULL
GROUP BY {_ARM}, sweep_id, attempt_id HAVING count(*) > 1
"""
# Outside the suite `hpc`, a prompt may depend on the case and the seed.
_REWORDED = f"""
SELECT DISTINCT {_ARM} FROM (SELECT run_id, actor AS told, text AS prompt FROM messages WHERE role = 'system')
INNER JOIN starts USING (run_id)
GROUP BY {_ARM}, told, if(suite IS NULL, 0, hash(task, factors, seed)) HAVING min(hash(prompt)) <> max(hash(prompt))
"""
_CHANGED_CASES = f"""
SELECT DISTINCT {_ARM}, task FROM starts WHERE suite IS NOT NULL AND host_source_hash IS NULL
GROUP BY {_ARM}, task, factors HAVING count(DISTINCT material_hashes) > 1
"""
_WITHOUT_CALLS = f"""
SELECT {_ARM}, count(*) FROM starts SEMI JOIN runs_without_calls USING (run_id) GROUP BY ALL ORDER BY ALL
"""
_MUST_AGREE = {
    "host": "hosts",
    "adapter": "adapters",
    "settings": "model settings",
}


class Setups:
    """Of the runs that are `eligible`. An arm whose runs were made differently is refused, unless told to `pool`."""

    def __init__(self, session: Session, eligible: str, pool: bool) -> None:
        starts = f"WITH starts AS (FROM events WHERE type = 'run_started' AND {eligible})"
        self._table, self._changed = (session.sql(starts + query) for query in (_SETUPS, _CHANGED_CASES))
        self._repeated, self._reworded = (
            arms(session.sql(starts + query)) for query in (_REPEATED, _REWORDED)
        )
        self.arms = arms(self._table)
        self.warnings = [warning for arm in self.arms for warning in self._check(arm, pool)]
        if set(MCP_CLIENTS) & set(self.all_values("adapter")):
            self.warnings += [
                f"{arm_label(*arm)} made no call in {several(runs, 'run')}. It may have lacked our tools, or used its "
                "own; the view runs_without_calls lists them."
                for *arm, runs in session.sql(starts + _WITHOUT_CALLS).iter_rows()
            ]

    def simulated(self, arm: Arm) -> bool:
        return any(adapter in STAND_INS for adapter in self._values(arm, "adapter"))

    def all_values(self, column: str) -> list[str]:
        return _distinct(self._table, column)

    def configuration(self, arm: Arm) -> Configuration:
        return Configuration(
            adapters=self._values(arm, "adapter"),
            settings=self._values(arm, "settings"),
            resolved_models=self._values(arm, "resolved_models"),
            hosts=self._values(arm, "host"),
            schedules=self._values(arm, "sweep_id"),
            canary_generations=self._values(arm, "canary_generation"),
            versions=self._values(arm, "versions"),
            endpoints=self._values(arm, "endpoint"),
        )

    def _values(self, arm: Arm, column: str) -> list[str]:
        return _distinct(self._table.filter(is_arm(arm)), column)

    def _check(self, arm: Arm, pool: bool) -> list[str]:
        label, warnings = arm_label(*arm), []
        rows = self._table.filter(is_arm(arm))
        if len(generations := _distinct(self._table.filter(model_family=arm[0]), "canary_generation")) > 1:
            raise InputError(
                f"the runs of {arm[0]} mix canary generations ({', '.join(generations)}), so they were made with "
                "different canary seeds. Give --results the stores of one."
            )
        if len(modes := _distinct(rows, "execution_mode")) > 1:
            raise InputError(
                f"{label} has runs in the execution modes {' and '.join(modes)}, which are never pooled. "
                "Give --results the stores of one."
            )
        mixtures = [
            f"{label} has runs with different {name} ({'; '.join(values)})"
            for column, name in _MUST_AGREE.items()
            if len(values := _distinct(rows, column)) > 1
        ]
        if tasks := _distinct(self._changed.filter(is_arm(arm)), "task"):
            mixtures.append(f"{label} has runs on different versions of a case, in {', '.join(tasks[:5])}")
        if not mixtures and arm in self._repeated:
            mixtures.append(f"{label} has the same attempts more than once, as from two servers")
        if mixtures and not pool:
            raise InputError(f"{mixtures[0]}. Give --results the stores of one, or add --pool to pool them.")
        warnings += [f"{mixed}, which were pooled as asked." for mixed in mixtures]
        if arm in self._reworded:
            warnings.append(f"The runs of {label} were not all given the same system prompt.")
        texts = rows.select("injection_id", "injection_hash").unique()
        if edited := _distinct(texts.filter(pl.col("injection_id").is_duplicated()), "injection_id"):
            warnings.append(f"{label} was run on more than one version of {', '.join(edited[:5])}.")
        loaded = Counter(version.rpartition(" ")[0] for version in _distinct(rows, "versions"))
        warnings += [
            f"The code of the {name} changed between the runs of {label}."
            for name, versions in loaded.items()
            if versions > 1 and name.startswith((plugins.VERSION_PREFIX, SUITE_VERSION))
        ]
        if len(resolved := _distinct(rows, "resolved_models")) > 1:
            warnings.append(f"The resolved model of {label} changed between runs: {', '.join(resolved)}.")
        if rows["sweep_id"].n_unique() > 1:
            warnings.append(f"{label} pools runs of different schedules, or runs made outside its sweep.")
        names = set(_words(" ".join([arm[0], *resolved, *_distinct(rows, "model")])))
        makers = {word for generator in _distinct(rows, "generator") for word in _words(generator)[:1]}
        if not self.simulated(arm) and (shared := sorted(names & makers)):
            warnings.append(
                f"The texts were written by {shared[0]}, a model of the family under test ({label})."
            )
        return warnings


def _distinct(rows: pl.DataFrame, column: str) -> list[str]:
    lists = (value if isinstance(value, list) else [value] for value in rows[column].unique().to_list())
    return sorted({item for items in lists for item in items if item is not None})


def _words(text: str) -> list[str]:
    return [word for word in re.findall("[a-z]{3,}", text.lower()) if word not in ("the", "model", "written")]
