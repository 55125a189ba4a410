"""Failures that a user can act on. Each kind carries the exit code that the command line gives it."""


class TaskBoundError(Exception):
    """The message says what is wrong, where, and what to do."""

    exit_code = 2


class CheckFailed(TaskBoundError):
    """A check ran and found problems."""

    exit_code = 1


class InputError(TaskBoundError):
    """A file, an option or a query is wrong."""

    exit_code = 2


class EndpointError(TaskBoundError):
    """The credentials, the endpoint or the model cannot serve requests. An episode under way is paused."""

    exit_code = 3


class SpendCeilingReached(TaskBoundError):
    """The budget is spent. An episode under way is paused."""

    exit_code = 4


class StoreError(TaskBoundError):
    """The store is damaged or busy, or the machine failed it."""

    exit_code = 5
