"""`lanewise mcp`: serves the judge and the ledger to a coding agent, on the standard streams."""

from __future__ import annotations

import contextlib
import signal
import sys
from typing import Annotated

import typer

from lanewise.cli.documents import tell
from lanewise.cli.options import Device, FixedShapes, FixedValues


def mcp(
    device: Device = None,
    budget: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most candidates in a campaign.")
    ] = None,
    fixed_shapes: FixedShapes = False,
    fixed_values: FixedValues = False,
    timeout: Annotated[
        float | None,
        typer.Option(
            min=0.001, max=86_400, metavar="SECONDS", help="For each call of a candidate."
        ),
    ] = None,
    memory: Annotated[
        float | None,
        typer.Option(min=0.001, max=1e6, metavar="GIB", help="Of the host's, for a candidate."),
    ] = None,
) -> None:
    """Give a coding agent the judge, as MCP tools.

    The agent starts this command, and speaks to it on standard input and output. Code that the
    agent submits is run with your permissions: the judge is no sandbox.

    \b
    Examples:
      lanewise mcp
      lanewise mcp --device sim:gfx942 --budget 20
    """
    from lanewise.agent.extras import missing
    from lanewise.agent.server.desk import Conditions, Desk
    from lanewise.agent.workers.gpus import workers_for

    try:
        from lanewise.agent.server.tools import make_server
    except ImportError as error:
        raise missing("the mcp package", error) from error
    workers = workers_for(device)
    tell(f"serving MCP on {workers.device}; what the agent submits is run with your permissions")
    if sys.stdin.isatty():
        tell("this command is for an agent to start: add it to the agent's MCP servers")
    # The transport waits for a line even after an interrupt. Each step is in the ledger already.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    conditions = Conditions(budget, fixed_shapes, fixed_values, timeout, memory)
    with contextlib.closing(Desk(workers, conditions)) as desk:
        try:
            make_server(desk).run("stdio")
        except* BrokenPipeError:
            tell("the agent has gone")
