"""What one command may use."""

from msgspec import Struct


class Limits(Struct, frozen=True, kw_only=True):
    """A sandbox's limits. Reaching one fails the command, and the run goes on.

    `memory_bytes` is each process's address space. `disk_bytes` and `files` are what the run may add to its folder.
    `accesses` are the distinct ones that a command may make, since each is stored.
    """

    seconds: float = 60
    output_bytes: int = 1_000_000
    memory_bytes: int = 2 * 1024**3
    processes: int = 128
    file_bytes: int = 50_000_000
    disk_bytes: int = 200_000_000
    files: int = 5_000
    depth: int = 40
    accesses: int = 10_000
    trace_bytes: int = 100_000_000
