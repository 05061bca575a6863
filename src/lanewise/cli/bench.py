"""`lanewise bench`: check a ladder or the user's candidates, then time them beside PyTorch."""

from __future__ import annotations

import json
import math
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lanewise.cli import completion
from lanewise.cli.documents import (
    STANDARD_OUTPUT,
    JsonFile,
    check_destinations,
    status_line,
    tell,
    write,
)
from lanewise.cli.options import Device, Dtypes, HtmlFile, Shapes, repeatable
from lanewise.results.errors import InputError, LanewiseError, UnsupportedError

if TYPE_CHECKING:
    from lanewise.bench.measuring import News
    from lanewise.results.bench import BenchResult, CaseResult, Conditions

MOST_RUNS = 100_000


class Scope(StrEnum):
    DEVICE = "device"
    HOST = "host"
    END_TO_END = "end-to-end"


class Cache(StrEnum):
    COLD = "cold"
    WARM = "warm"


def _count(least: int, most: int, help: str) -> Any:
    return typer.Option(min=least, max=most, metavar="N", help=help)


def bench(
    problem: Annotated[
        str,
        typer.Argument(
            metavar="PROBLEM",
            help="An operator or a practice problem; a KernelBench file; or a GPU MODE task.",
            autocompletion=completion.problems,
        ),
    ],
    candidates: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="CANDIDATE",
            help="Your Triton or PyTorch files, or HIP files that define solve.",
        ),
    ] = None,
    device: Device = None,
    shape: Shapes = None,
    dtype: Dtypes = None,
    settings: Annotated[
        list[str] | None, repeatable("NAME=V,...", "Sweep a problem's size or option.", "--set")
    ] = None,
    sample: Annotated[int, _count(0, 1000, "Draw so many shapes that real models use.")] = 0,
    seed: Annotated[int, _count(0, 2**32, "For the inputs and the sample.")] = 0,
    only: Annotated[
        list[str] | None,
        repeatable("ROW", "Of the ladder, only these, such as ops, triton or hip/03."),
    ] = None,
    skip: Annotated[
        list[str] | None, repeatable("ROW", "Leave these out, such as compile.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="ROW", help="Compare with this row, not the best peer.")
    ] = None,
    scope: Annotated[Scope, typer.Option(help="What a time includes.")] = Scope.DEVICE,
    cache: Annotated[Cache, typer.Option(help="The caches before each sample.")] = Cache.COLD,
    warmup: Annotated[int | None, _count(0, MOST_RUNS, "Untimed runs. [default: up to 5]")] = None,
    repeat: Annotated[int | None, _count(1, MOST_RUNS, "Timed runs. [default: up to 100]")] = None,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long each row's timed runs may take.")
    ] = 0.2,
    processes: Annotated[int | None, _count(1, 100, "Repeat it all in fresh processes.")] = None,
    cpu: Annotated[bool, typer.Option(help="Time PyTorch on the CPU too.")] = True,
    counters: Annotated[bool, typer.Option(help="Count what explains each rung's step.")] = True,
    measure_peaks: Annotated[
        bool, typer.Option("--measure-peaks", help="Measure the GPU's peaks again.")
    ] = False,
    lines: Annotated[
        bool, typer.Option("--lines", help="Print ENV and RESULT lines; the tables go to stderr.")
    ] = False,
    json_file: JsonFile = None,
    html_file: HtmlFile = None,
) -> None:
    """Time kernels beside PyTorch and the chip's limit.

    It takes an operator's ladder or your own files, and checks each kernel before it is timed.
    Without a GPU, the times are predictions.

    \b
    Examples:
      lanewise bench softmax
      lanewise bench add --shape 2^12..2^20 --html add.html
      lanewise bench softmax old.py new.hip --baseline old.py
    """
    from lanewise.bench.processes import run_request
    from lanewise.bench.request import Request
    from lanewise.judging.sweeps import Sweep
    from lanewise.measure.timer import Counts

    prints_json = json_file == STANDARD_OUTPUT
    if prints_json and lines:
        raise InputError("--json - and --lines both want standard output", fix="give --json a file")
    if not 0 < budget < math.inf:
        raise InputError(f"--budget {budget} is not a positive number of seconds")
    check_destinations({"--json": json_file, "--html": html_file}, problem, *candidates or ())
    request = Request(
        problem,
        tuple(candidates or ()),
        device,
        Sweep(tuple(shape or ()), tuple(dtype or ()), tuple(settings or ()), sample),
        only=tuple(only or ()),
        skip=tuple(skip or ()),
        baseline=baseline,
        scope=scope.value,
        cold=cache is Cache.COLD,
        counts=Counts(warmup, repeat, budget * 1e6),
        processes=processes,
        cpu=cpu,
        counters=counters,
        measure_peaks=measure_peaks,
        seed=seed,
    )
    printer = _Printer(prints_json or lines, lines)
    try:
        with printer.status:
            run_request(request, printer.hear)
    except (LanewiseError, KeyboardInterrupt) as error:
        if printer.cases:
            why = f"it stopped before its end: {str(error) or 'interrupted'}"
            _deliver(printer.result(why), json_file, html_file)
        raise
    result = printer.result()
    _deliver(result, json_file, html_file)
    if result.wrong_rows:
        raise typer.Exit(1)
    if result.never_run:
        raise UnsupportedError(f"no case could run {' or '.join(result.never_run)}")


class _Printer:
    """Prints each case as it is finished."""

    def __init__(self, tables_to_stderr: bool, lines: bool):
        self.status = status_line()
        self.cases: list[CaseResult] = []
        self._conditions: Conditions | None = None
        self._tables_to_stderr, self._lines = tables_to_stderr, lines

    def hear(self, news: News) -> None:
        from lanewise.report.bench import lines, text
        from lanewise.results.bench import Conditions

        if isinstance(news, str):
            self.status.update(news)
        elif isinstance(news, Conditions):
            self._conditions = news
            self._print(text.heading(news), [lines.env_line(news)])
        elif conditions := self._conditions:
            self.cases.append(news)
            table = text.case_table(news, conditions)
            self._print(f"\n{table}", list(lines.result_lines(news, conditions)))

    def result(self, *notes: str) -> BenchResult:
        from lanewise.results.bench import BenchResult

        assert self._conditions
        return BenchResult(self._conditions, tuple(self.cases), notes)

    def _print(self, table: str, lines: list[str]) -> None:
        self.status.print(table, self._tables_to_stderr)
        if self._lines and lines:
            self.status.print("\n".join(lines))


def _deliver(result: BenchResult, json_file: str | None, html_file: str | None) -> None:
    from lanewise.records import keep
    from lanewise.report.bench.document import to_json, to_record

    run_id = keep(to_record(result), tell)
    if run_id is not None:
        tell(f"kept as run {run_id}")
    if json_file is not None:
        write(json_file, json.dumps(to_json(result, run_id), indent=1) + "\n")
    if html_file is not None:
        from lanewise.report.bench.page import page_html

        write(html_file, page_html(result))
