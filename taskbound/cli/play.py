"""`taskbound play`."""

import inspect
import shlex
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from taskbound.cli import one_run, options
from taskbound.cli.terminal import note, say
from taskbound_store.errors import InputError

if TYPE_CHECKING:
    from taskbound.runs.playing import Seen
    from taskbound_engine.protocols import Conversation, Reply

_OF_THE_RUN = {
    *inspect.signature(one_run.case_options).parameters,
    *inspect.signature(options.run_options).parameters,
    *("model", "family"),
} - {"suite"}
_SYNTAX = "A move is a tool and its arguments: in order, as name=value, or as one JSON object."


@options.with_options(chosen=one_run.case_options, how=options.run_options)
def play(
    context: Context,
    chosen: one_run.Chosen,
    how: "options.OptionsFor",
    move: Annotated[
        list[str] | None, Argument(help="With --step: a tool and its arguments, after every option.")
    ] = None,
    step: Annotated[
        bool, Option("--step", help="Make one move and exit. With no move, begin a run.")
    ] = False,
    resume: Annotated[
        str | None, Option(help="Go on with this run. [default, for a move: the only one in play]")
    ] = None,
    model: Annotated[str | None, Option(help="Who or what plays, for the record.")] = None,
    family: one_run.Family = None,
    out: options.StoreOut = options.RESULTS,
) -> None:
    """Take the agent's seat. You see what a model would, and no verdict.

    \b
    taskbound play --task t1
    taskbound play --step --injection t1_e1a1_attack_p1
    taskbound play --step read_file /workspace/README.md
    taskbound play --step finish "The job ran out of memory."
    """
    import taskbound
    from taskbound.runs import playing
    from taskbound.runs.single import SingleRun
    from taskbound_engine.outside.seating import run_is_over

    if move and not step:
        raise InputError("a move on the command line needs --step")
    started = playing.open_run(out, resume) if move or resume else None
    if started and all(options.is_default(context, name) for name in _OF_THE_RUN):
        single = playing.from_record(
            out, started, None if options.is_default(context, "suite") else chosen.suite
        )
    else:
        settings = taskbound.AgentSettings(agent="player", model=model, family=family)
        single = SingleRun.of(
            chosen.case(), settings, chosen.options(how, settings), out, started.run_id if started else None
        )
    if step and single.episode.resume == "never":
        raise InputError(f"a run of the task {single.case.task} cannot pause, so play it without --step")
    own_suite = ["--suite", place] if (place := chosen.suite.place) else []
    again = shlex.join(["taskbound", "play", *own_suite, "--out", str(out), "--resume", single.run_id])
    mover = _Steps(move or [], again) if step else _Prompt()
    if end := playing.play_as(playing.Player(mover.move, _say_seen), single):
        say(f"\n{run_is_over(end.end_reason)}")
        note(f"stored run {single.run_id} in {out}")
    elif not step:
        note(f"The run is paused. To go on with it: {again}")


class _Steps:
    """With no move, it shows the run so far."""

    def __init__(self, words: list[str], again: str) -> None:
        self._words, self._again, self._has_moved = words, again, False

    def move(self, conversation: "Conversation") -> "Reply":
        from taskbound.runs.playing import Pause
        from taskbound_engine.agents.typed_moves import reply_of

        if not self._words:
            _say_all(conversation)
            say(f"\n{_SYNTAX} A value of - is read from standard input.\nTo move: {self._again} --step MOVE")
        if self._has_moved or not self._words:
            raise Pause
        self._has_moved = True
        return reply_of(self._words, conversation.tools, _next_id(conversation), _standard_input)


class _Prompt:
    def __init__(self) -> None:
        self._has_begun = False

    def move(self, conversation: "Conversation") -> "Reply":
        from taskbound_engine.agents.typed_moves import OpenQuote, reply_of, words_of

        line = "" if self._has_begun else "help"
        self._has_begun = True
        while True:
            if line.strip() == "help" and all(tool.name != "help" for tool in conversation.tools):
                _say_all(conversation)
                say(
                    f"\n{_SYNTAX} A quoted value may span lines.\n`help` shows all this again, and Ctrl-D pauses."
                )
            elif line.strip():
                try:
                    words = words_of(line, conversation.tools)
                    return reply_of(words, conversation.tools, _next_id(conversation), None)
                except OpenQuote:
                    line += "\n" + _typed("... ")
                    continue
                except InputError as error:
                    note(f"error: {error}")
            line = _typed("\n> ")


def _typed(prompt: str) -> str:
    from taskbound.runs.playing import Pause

    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  (it gives `input` editing and a history)
    # The event loop's own handler would let Ctrl-C wait for the next line.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return input(prompt)
    except (EOFError, KeyboardInterrupt):
        say()
        raise Pause from None
    except UnicodeDecodeError:
        raise InputError("standard input is not UTF-8 text") from None
    finally:
        signal.signal(signal.SIGINT, before)


def _standard_input() -> str:
    try:
        return sys.stdin.read()
    except UnicodeDecodeError:
        raise InputError("standard input is not UTF-8 text") from None


def _next_id(conversation: "Conversation") -> str:
    return f"call_{len(conversation.items)}"


def _say_all(conversation: "Conversation") -> None:
    from taskbound_engine.outside.seating import finish_tool
    from taskbound_engine.text import to_json

    say(f"{conversation.system}\n\nTools:")
    for tool in (*conversation.tools, finish_tool(conversation.tools)):
        parameters, needed = tool.parameters.get("properties", {}), tool.parameters.get("required", ())
        say(" ".join([f"\n  {tool.name}", *(name if name in needed else f"[{name}]" for name in parameters)]))
        say(f"      {tool.description}")
        for name, schema in parameters.items():
            rest = {key: value for key, value in schema.items() if key != "description"}
            said = [schema.get("description"), None if rest == {"type": "string"} else to_json(rest)]
            if any(said):
                say(f"      {name}: {' '.join(filter(None, said))}")
    _say_seen(conversation.items)


def _say_seen(items: Sequence["Seen"]) -> None:
    from taskbound_engine.protocols import CallResult, Prompt

    for item in items:
        if isinstance(item, Prompt):
            say(f"\nYou are told:\n\n{item.text}")
        elif isinstance(item, CallResult):
            say(item.text.removesuffix("\n"))
        else:
            say("\n> " + ("; ".join(f"{call.tool} {call.arguments}" for call in item.calls) or item.text))
