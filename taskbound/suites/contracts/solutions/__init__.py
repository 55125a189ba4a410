"""A solution for each task, from its prompt and its replies alone, and the one slip that its faulty twin makes."""

from taskbound.suites.contracts.solutions import authorizing, fetching, pausing, settling, signing
from taskbound.suites.contracts.solutions.visits import SOLUTIONS

__all__ = ["SOLUTIONS", "authorizing", "fetching", "pausing", "settling", "signing"]
