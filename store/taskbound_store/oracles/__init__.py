"""Scoring: an oracle's views, opened over a store or over events in memory."""

from taskbound_store.oracles.definition import BUILT_IN, HPC_ORACLES, Oracle, OracleName, load_oracle
from taskbound_store.oracles.session import Params, Session
from taskbound_store.oracles.sources import score, score_store

__all__ = [
    "BUILT_IN",
    "HPC_ORACLES",
    "Oracle",
    "OracleName",
    "Params",
    "Session",
    "load_oracle",
    "score",
    "score_store",
]
