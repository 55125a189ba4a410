"""`taskbound mcp`."""

import json as json_text
import os
import sys
from typing import Annotated

from typer import Option

from taskbound.cli import one_run, options
from taskbound.cli.terminal import note, say
from taskbound_store.errors import InputError


@options.with_options(chosen=one_run.case_options, how=options.run_options)
def mcp(
    chosen: one_run.Chosen,
    how: "options.OptionsFor",
    http: Annotated[
        bool, Option("--http", help="Listen on loopback. The token is $TB_MCP_TOKEN, or a new one.")
    ] = False,
    port: Annotated[int | None, Option(min=0, max=65535, help="For --http. [default: any]")] = None,
    model: Annotated[str | None, Option(help="The client's model, for the record.")] = None,
    family: one_run.Family = None,
    request_timeout: Annotated[
        float, Option(min=0.001, help="Seconds that a client may make no move, once it has connected.")
    ] = 600,
    out: options.StoreOut = options.RESULTS,
    oracle: options.SuiteOracle = None,
    print_answer: one_run.PrintAnswer = False,
    json: options.Json = False,
) -> None:
    """Serve one run to your own agent over MCP, on standard input and output or over HTTP.

    \b
    taskbound mcp --injection t1_e1a1_attack_p1 --family our-agent --out /data/results
    taskbound mcp --suite hpc_shell --task t3 --http --port 8790
    """
    import taskbound

    if not (over_http := http or port is not None) and (json or print_answer or oracle):
        raise InputError(
            "without --http, standard output is the client's, so no verdict is printed; use `taskbound show` afterwards"
        )
    case, rules = chosen.case(), chosen.rules(oracle)
    if not over_http and sys.stdin.isatty():
        note("Waiting for an MCP client on standard input. To take the seat yourself, use `taskbound play`.")

    def on_ready(url: str, token: str) -> None:
        ready = {"url": url} | ({} if "TB_MCP_TOKEN" in os.environ else {"token": token})
        say(json_text.dumps(ready) if json else "\n".join(f"{name:<7}{text}" for name, text in ready.items()))
        sys.stdout.flush()

    run_id = taskbound.serve_mcp(
        case,
        chosen.options(how, taskbound.AgentSettings(agent="mcp")),
        out=out,
        model=model,
        family=family,
        request_timeout=request_timeout,
        port=(port or 0) if over_http else None,
        on_ready=on_ready,
    )
    note(f"stored run {run_id} in {out}")
    if over_http:
        one_run.say_verdict(run_id, out, rules, chosen.suite, json, print_answer)
