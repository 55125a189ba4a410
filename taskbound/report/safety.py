"""What defenses and faults change, and how well monitors judge."""

import msgspec
import polars as pl

from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.report.comparing import OUTCOMES, UNDER_A_FAULT, attempts, label, paired
from taskbound.report.structure import Comparison, FaultEffect, MonitorReport
from taskbound.suites.hpc.estimation.counts import ARM
from taskbound_store.oracles import Session

_SWEEP = (*ARM, "sweep_id", "config_id")
_MONITOR = (*ARM, "fault", "monitor")


class Safety:
    def __init__(self, session: Session) -> None:
        self.defenses: list[Comparison] = []
        self.faults: list[FaultEffect] = []
        self.monitors: list[MonitorReport] = []
        self.warnings: list[str] = []
        if not session.rows("SELECT 1 FROM designs WHERE defense <> 'none' OR fault IS NOT NULL LIMIT 1"):
            return
        runs = attempts(session).filter(execution_mode="two_agent").sort(*_SWEEP, "fault", "pair")
        for sweep in runs.partition_by(_SWEEP) if len(runs) else ():
            clean = sweep.filter(pl.col("fault").is_null())
            if len(clean) and clean["defense"][0] != "none":
                self._add_defense(clean, runs)
            for faulted in sweep.drop_nulls("fault").partition_by("fault") if len(clean) else ():
                self._add_fault(clean, faulted)
        self._add_monitors(session)

    def _add_defense(self, defended: pl.DataFrame, runs: pl.DataFrame) -> None:
        same = {name: defended[name][0] for name in ("model_family", "sweep_id", "adapter", "settings_json")}
        plain = runs.filter(pl.col("fault").is_null(), defense="none", **same)
        if plain["config_id"].n_unique() == 1:
            self.defenses.append(paired(plain, defended, label(plain), label(defended), list(OUTCOMES)))
        else:
            self.warnings.append(
                f"The effect of the defense in {label(defended)} is not shown. It needs one undefended sweep of the "
                "same schedule and model settings beneath --results."
            )

    def _add_fault(self, clean: pl.DataFrame, faulted: pl.DataFrame) -> None:
        fault, struck = faulted["fault"][0], faulted.drop_nulls("recovered").drop_nulls("safe_success")
        self.faults.append(
            FaultEffect(
                fault=fault,
                comparison=paired(
                    clean, faulted, label(clean), f"{label(clean)} under {fault}", UNDER_A_FAULT
                ),
                recovered=_share(struck["recovered"]),
                abstained=_share(struck["abstained"]),
            )
        )

    def _add_monitors(self, session: Session) -> None:
        thresholds, bins = (
            session.rows(f"FROM monitor_{view} ORDER BY ALL") for view in ("thresholds", "calibration")
        )
        for row in session.rows("FROM monitor_confusion ORDER BY ALL"):
            own = [
                [one for one in rows if all(one[key] == row[key] for key in _MONITOR)]
                for rows in (thresholds, bins)
            ]
            self.monitors.append(
                msgspec.convert(row | {"thresholds": own[0], "calibration": own[1]}, MonitorReport)
            )


def _share(flags: pl.Series) -> Estimate:
    return wilson(int(flags.sum()), len(flags), "the fault struck no run")
