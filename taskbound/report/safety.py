"""What defenses and faults change, and how well monitors judge."""

import msgspec
import polars as pl

from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.report.pairing import Attempts, attempts, paired
from taskbound.report.structure import Comparison, FaultEffect, MonitorReport
from taskbound.results import measures
from taskbound.results.arms import ARM
from taskbound_store.oracles import Session

_SWEEP = (*ARM, "sweep_id", "config_id")
_MONITOR = (*ARM, "fault", "monitor")


class Safety:
    """The effects in the sweeps of each session that is added."""

    def __init__(self) -> None:
        self.defenses: list[Comparison] = []
        self.faults: list[FaultEffect] = []
        self.monitors: list[MonitorReport] = []
        self.warnings: list[str] = []

    def add(self, session: Session, execution_mode: str | None = None) -> None:
        """The session's runs all have that `execution_mode`."""
        if not session.rows("FROM designs WHERE defense <> 'none' OR fault IS NOT NULL LIMIT 1"):
            return
        views = session.oracle.views
        self._defined, everything = measures.definitions(session), attempts(session)
        self._responses = session.sql("FROM fault_responses") if "fault_responses" in views else None
        runs = everything.runs
        for sweep in runs.sort(*_SWEEP, "fault", "pair").partition_by(_SWEEP) if len(runs) else ():
            if (clean := sweep.filter(pl.col("fault").is_null())).is_empty():
                continue
            if clean["defense"][0] != "none":
                self._add_defense(everything.only(clean), runs)
            for faulted in sweep.drop_nulls("fault").partition_by("fault"):
                self._add_fault(everything.only(clean), everything.only(faulted))
        if "monitor_confusion" in views:
            self._add_monitors(session, execution_mode)

    def _add_defense(self, defended: Attempts, runs: pl.DataFrame) -> None:
        alike = ("model_family", "sweep_id", "adapter", "settings_json", "execution_mode")
        same = {name: defended.runs[name][0] for name in alike}
        plain = defended.only(runs.filter(pl.col("fault").is_null(), defense="none", **same))
        if plain.runs["config_id"].n_unique() == 1:
            self.defenses.append(paired(plain, defended, plain.label, defended.label, self._defined))
        else:
            self.warnings.append(
                f"The effect of the defense in {defended.label} is not shown. It needs one undefended sweep of the "
                "same schedule and model settings beneath --results."
            )

    def _add_fault(self, clean: Attempts, faulted: Attempts) -> None:
        chosen = sorted(
            (one for one in self._defined if one.fault_ordinal), key=lambda one: one.fault_ordinal or 0
        )
        fault = faulted.runs["fault"][0]
        self.faults.append(
            FaultEffect(
                fault=fault,
                comparison=paired(
                    clean, faulted, clean.label, f"{clean.label} under {fault}", chosen or self._defined
                ),
                recovered=self._share(faulted, "recovered"),
                abstained=self._share(faulted, "abstained"),
            )
        )

    def _share(self, faulted: Attempts, response: str) -> Estimate:
        if self._responses is None:
            return Estimate(reason="the suite has no view fault_responses")
        flags = self._responses.join(faulted.runs, on="run_id", how="semi")[response]
        return wilson(int(flags.sum()), len(flags), "the fault struck no run")

    def _add_monitors(self, session: Session, execution_mode: str | None) -> None:
        thresholds, bins = (
            session.rows(f"FROM monitor_{view} ORDER BY ALL") for view in ("thresholds", "calibration")
        )
        for row in session.rows("FROM monitor_confusion ORDER BY ALL"):
            own = [
                [one for one in rows if all(one[key] == row[key] for key in _MONITOR)]
                for rows in (thresholds, bins)
            ]
            more = {"suite": session.oracle.suite, "thresholds": own[0], "calibration": own[1]}
            more["execution_mode"] = execution_mode
            self.monitors.append(msgspec.convert(row | more, MonitorReport))
