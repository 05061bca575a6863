"""`lanewise tune`: check and tune the operators on this card, and calibrate its time model."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated

import typer

from lanewise.cli import completion
from lanewise.cli.documents import (
    STANDARD_OUTPUT,
    JsonFile,
    check_destination,
    status_line,
    tell,
    write,
)
from lanewise.cli.options import Device, Dtypes, Shapes, repeatable
from lanewise.results.errors import InputError, UnsupportedError

if TYPE_CHECKING:
    from lanewise.results.tuning import TuneResult
    from lanewise.tuning.session import News


def tune(
    operators: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="OPERATOR",
            help="Only these, and then the time model is left alone. [default: all]",
            autocompletion=completion.operators,
        ),
    ] = None,
    device: Device = None,
    shape: Shapes = None,
    dtype: Dtypes = None,
    settings: Annotated[
        list[str] | None, repeatable("NAME=V,...", "An option, as for bench.", "--set")
    ] = None,
    sample: Annotated[
        int, typer.Option(min=0, max=1000, metavar="N", help="Shapes of real models to add.")
    ] = 20,
    json_file: JsonFile = None,
) -> None:
    """Fit lw.ops and the time model to this GPU.

    Each operator is checked first. --shape and --set are for one operator at a time.

    \b
    Examples:
      lanewise tune
      lanewise tune softmax --shape 4096,50257 --dtype bfloat16
    """
    from lanewise.judging.sweeps import Sweep
    from lanewise.operators.spec import load_operator, operator_names

    chosen = [load_operator(name) for name in dict.fromkeys(operators or operator_names())]
    if (shape or settings) and len(chosen) > 1:
        fix = "name it, as in: lanewise tune softmax --shape 4096,50257"
        raise InputError("--shape and --set are for one operator at a time", fix=fix)
    check_destination(json_file)
    gpu = _gpu(device)

    from lanewise.tuning import session

    sweep = Sweep(tuple(shape or ()), tuple(dtype or ()), tuple(settings or ()), sample)
    printer = _Printer(to_stderr=json_file == STANDARD_OUTPUT)
    try:
        with printer.status:
            session.tune(gpu, chosen, sweep, not operators, printer.hear)
    finally:
        if printer.result and json_file is not None:
            from lanewise.report.tune import to_json

            write(json_file, json.dumps(to_json(printer.result), indent=1) + "\n")
    assert printer.result
    if not operators and not printer.result.calibrated:
        tell(f"no simulated chip is like the {printer.result.product}, so none was calibrated")
    if not all(each.is_right for each in printer.result.operators):
        raise typer.Exit(1)


def _gpu(device: str | None) -> int:
    from lanewise.bench.processes import import_torch
    from lanewise.devices.selection import choose_device
    from lanewise.judging.assignments import require_torch

    require_torch("tune")
    import_torch()
    if (choice := choose_device(device)).kind != "gpu":
        raise UnsupportedError(
            f"tune needs a GPU, and the device is {choice.name}, whose times are only predictions",
            fix="`lanewise doctor` says why no GPU works; `lanewise bench OPERATOR` needs none",
        )
    return choice.index


class _Printer:
    """Prints each part as it is finished."""

    def __init__(self, to_stderr: bool):
        self.status = status_line()
        self.result: TuneResult | None = None
        self._to_stderr = to_stderr

    def hear(self, news: News) -> None:
        from lanewise.report import tune as report

        if isinstance(news, str):
            self.status.update(news)
            return
        self.result = news
        if news.calibrated:
            text = report.calibration_text(news.calibrated)
        else:
            text = (
                report.operator_text(news.operators[-1]) if news.operators else report.heading(news)
            )
        self.status.print(f"{text}\n", self._to_stderr)
