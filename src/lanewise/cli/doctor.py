"""`lanewise doctor`: find the broken piece of a set-up, and print its fix."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from lanewise.cli.documents import JsonFile, check_destination, present, status_line
from lanewise.results.errors import InputError

MAX_TIMEOUT_S = 86_400


def doctor(
    sysroot: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Read sys/ and dev/ under DIR, and launch no kernel."),
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The time limit of each step.")
    ] = None,
    json_file: JsonFile = None,
) -> None:
    """Find what is broken in a GPU set-up, and its fix.

    It checks that the simulator, the GPU, PyTorch, HIP and Triton work.

    \b
    Examples:
      lanewise doctor
      lanewise doctor --json -
    """
    from lanewise.doctor.checkup import examine
    from lanewise.report.doctor import checkup_json, checkup_text

    if timeout is not None and not 0 < timeout <= MAX_TIMEOUT_S:
        raise InputError(
            f"--timeout must be above 0 and at most {MAX_TIMEOUT_S:,}, not {timeout:g}"
        )
    check_destination(json_file)
    with status_line() as status:
        checkup = examine(sysroot, timeout, status.update)
    present(
        lambda: checkup_text(checkup),
        json_file,
        lambda: json.dumps(checkup_json(checkup), indent=1),
    )
    if checkup.is_broken:
        raise typer.Exit(1)
