"""A clock that skips waits, and the programs by which a sandbox's commands read it and wait on it."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

SLEEP_PORT = 8079
FOLDER = "/opt/clock"
OFFSET = f"{FOLDER}/offset"
VARIABLES = {"PYTHONPATH": FOLDER}

_UNITS = {"m": 60, "h": 3600, "d": 86_400}
_INTERVAL = re.compile(
    r"\+?((?:[0-9]{1,12}\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?|inf(?:inity)?)([smhd]?)"
)


def seconds_in(words: Sequence[str]) -> float | None:
    """What `sleep` is asked for, or None if these are no intervals."""
    parts = [_INTERVAL.fullmatch(word) for word in words]
    if not parts or not all(parts):
        return None
    return sum(float(part[1]) * _UNITS.get(part[2], 1) for part in parts if part)


def date_program(now: str) -> str:
    """A `date` for which the present is this shell word, in any form that `date -d` takes."""
    return f"""\
#!/bin/bash
now={now} || exit
given=(-d "$now")
while (($#)); do
    case $1 in
        -d | --date) when=$2; shift ;;
        --date=*) when=${{1#*=}} ;;
        -r | --reference*) given=("${{given[@]:2}}" "$1") ;;
        *) given+=("$1") ;;
    esac
    shift
done
[[ $when =~ ago|yesterday|tomorrow|today|now|last|next|^[+-]|^[0-9]+\\ *(sec|min|hour|day) ]] && when="$now $when"
[[ $when ]] && given[1]=$when
exec /bin/date "${{given[@]}}"
"""


_SLEEP = f"""\
#!/bin/bash
{{ printf '%s\\n' "$*" >&3; read -r problem <&3; }} 3<>/dev/tcp/127.0.0.1/{SLEEP_PORT} || exit
[[ -z $problem ]] || {{ printf '%s\\n' "$problem" >&2; exit 1; }}
"""
# Every way to read the time is moved, or a loop that sleeps until a deadline would never reach it. The usual ways to
# pace a thread or a coroutine wait on the clock too, or a sleep beside them would skip past their turn.
_PYTHON = f"""\
import _socket, datetime, os, selectors, threading, time

def _offset(file=os.open("{OFFSET}", os.O_RDONLY)):
    return float(os.pread(file, 64, 0))

def _alarm(seconds):
    line = _socket.socket()
    line.settimeout(None)
    line.connect(("127.0.0.1", {SLEEP_PORT}))
    line.sendall(b"%f\\n" % seconds)
    return line

def _sleep(seconds, real=time.sleep):
    if not seconds > 0:
        return real(seconds)
    line = _alarm(seconds)
    try:
        line.recv(1)
    finally:
        line.close()

def _wait(event, timeout=None, real=threading.Event.wait):
    until = timeout and time.monotonic() + timeout
    while until and not event.is_set() and time.monotonic() < until:
        _sleep(max(0, min(0.25, until - time.monotonic())))
    return real(event, timeout and 0)

def _select(selector, timeout=None, real=selectors.DefaultSelector.select):
    ready = real(selector, timeout and 0)
    if ready or not timeout or timeout < 0:
        return ready
    line = _alarm(timeout)
    selector.register(line, selectors.EVENT_READ)
    try:
        return [one for one in real(selector) if one[0].fileobj is not line]
    finally:
        selector.unregister(line)
        line.close()

class _Moved:
    def __init__(self, call):
        self.call = call
    def __call__(self, *given):
        return self.call(*given)

def _move(name):
    real, real_ns = getattr(time, name), getattr(time, name + "_ns")
    setattr(time, name, _Moved(lambda: real() + _offset()))
    setattr(time, name + "_ns", _Moved(lambda: real_ns() + int(_offset() * 1e9)))

def _default_to_now(name):
    real = getattr(time, name)
    setattr(time, name, _Moved(lambda seconds=None: real(time.time() if seconds is None else seconds)))

class _Datetime(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return cls.fromtimestamp(time.time(), tz)
    @classmethod
    def utcnow(cls):
        return cls.now(datetime.timezone.utc).replace(tzinfo=None)

for _name in "time", "monotonic", "perf_counter":
    _move(_name)
for _name in "gmtime", "localtime", "ctime":
    _default_to_now(_name)
time.strftime = _Moved(lambda form, when=None, real=time.strftime: real(form, when or time.localtime()))
time.sleep = _Moved(lambda seconds: _sleep(seconds))
_Datetime.__name__ = _Datetime.__qualname__ = _Datetime.__module__ = "datetime"
datetime.datetime, threading.Event.wait, selectors.DefaultSelector.select = _Datetime, _wait, _select
"""
FILES = {
    OFFSET: "0",
    f"{FOLDER}/sitecustomize.py": _PYTHON,
    f"{FOLDER}/bin/sleep": _SLEEP,
    f"{FOLDER}/bin/date": date_program(f'"$(<{OFFSET}) seconds"'),
}


class Clock:
    """Seconds since 1970, as commands see them. It runs at the real pace from wherever it was last set.

    `root` is the folder that the sandbox sees as `/`, which holds the `FILES`.
    """

    def __init__(self, root: Path) -> None:
        self._file = root / OFFSET[1:]
        self._ahead = time.time() - time.monotonic()

    def now(self) -> float:
        return time.monotonic() + self._ahead

    def set(self, now: float) -> None:
        self._ahead = now - time.monotonic()
        # Of one width and in place, since running programs keep the file open.
        with self._file.open("r+b", buffering=0) as file:
            os.pwrite(file.fileno(), b"%+020.6f" % (now - time.time()), 0)


def resting(pid: int) -> list[str] | None:
    """If every thread at or under this process is asleep, how often each has run. Two equal lists mean none has.

    One in a real sleep is not at rest, since it would wake in the time that is skipped.
    """
    found, waiting = [], [str(pid)]
    try:
        while waiting:
            for thread in Path(f"/proc/{waiting.pop()}/task").iterdir():
                status = (thread / "status").read_text(errors="replace")
                if not re.search(
                    rf"^State:\s+[{'S' if thread.name == str(pid) else 'SZ'}]", status, re.MULTILINE
                ):
                    return None
                with suppress(OSError):  # not every kernel tells
                    if "nanosleep" in (thread / "wchan").read_text():
                        return None
                found.append(thread.name + status[status.find("\nvoluntary_ctxt_switches") :])
                if (children := thread / "children").exists():
                    waiting += children.read_text().split()
    except OSError:  # one has just ended
        return None
    return found
