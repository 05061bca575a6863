"""`lanewise run`: run a HIP or CUDA program or a Python script, and report on its kernels."""

from __future__ import annotations

import difflib
import json
import os
import signal
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from lanewise.cli.documents import STANDARD_OUTPUT, check_destinations, say, tell, write
from lanewise.cli.options import HtmlFile, device_option
from lanewise.results.errors import InputError, LanewiseError

if TYPE_CHECKING:
    from lanewise.results.runs import Checks

# What the parser does not know is the compiler's, and it would find a -h in -pthread.
PARSING_OF_RUN = {
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": ["--help"],
}


def run(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE",
            help="Source files and hipcc's flags (-I, -D, -O, -std, --offload-arch, ...) "
            "in any order; or script.py; or -m pytest. The program's own arguments go after --.",
        ),
    ] = None,
    device: Annotated[str | None, device_option("sim")] = None,
    json_file: Annotated[
        str | None, typer.Option("--json", metavar="FILE", help="Also write the report as JSON.")
    ] = None,
    html_file: HtmlFile = None,
    isa: Annotated[
        bool, typer.Option("--isa", help="Also print each kernel's machine code, line by line.")
    ] = False,
    no_checks: Annotated[
        bool, typer.Option("--no-checks", help="Simulate the optimised build, which is faster.")
    ] = False,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Observe every block of every launch.")
    ] = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop the program after this long.")
    ] = None,
    explain: Annotated[
        str | None,
        typer.Option(
            metavar="KERNEL[:N]",
            help="With a GPU: also simulate this kernel's first launch, or its Nth.",
        ),
    ] = None,
    profile: Annotated[
        bool,
        typer.Option(
            "--profile", help="On a GPU: rocprofv3's or ncu's counters, beside the simulator's."
        ),
    ] = False,
    sweeps: Annotated[
        bool, typer.Option("--sweeps", help="Also predict a script's perf_report benchmarks.")
    ] = False,
) -> None:
    """Run a program: its bugs, and why it is slow.

    It takes an unmodified HIP or CUDA program, or a PyTorch and Triton script. The simulator
    finds bugs and predicts times; a GPU measures them.

    \b
    Examples:
      lanewise run prog.hip
      lanewise run --html report.html script.py -- --size 4096
      lanewise run --device gpu -DTILE=32 prog.hip
    """
    from lanewise.programs import jobs
    from lanewise.programs.supervisor import InterruptedRunError
    from lanewise.records import file_hashes, keep
    from lanewise.report.recording import run_record
    from lanewise.report.run import isa_text, run_text
    from lanewise.report.run_json import run_document

    words, arguments = _apart(words or [])
    if "-h" in words:
        print(context.get_help())
        return
    if json_file == STANDARD_OUTPUT:
        raise InputError("--json - would mix with the program's own output", fix="name a file")
    check_destinations({"--json": json_file, "--html": html_file})
    try:
        if thorough and no_checks:
            raise InputError("--thorough and --no-checks contradict each other")
        if timeout is not None and not timeout > 0:
            raise InputError(f"--timeout must be a positive number of seconds, not {timeout:g}")
        checks: Checks = "none" if no_checks else "thorough" if thorough else "default"
        device = device or ("gpu" if profile and not os.environ.get("LANEWISE_DEVICE") else None)
        request = jobs.Request(say, device, checks, timeout, explain, html_file is not None, sweeps)
        job = jobs.prepare(words, arguments, request)
        hashes = file_hashes(job.files)
        result = jobs.profile(job, words, arguments, request) if profile else job.run()
    except (LanewiseError, KeyboardInterrupt) as cause:
        error = cause if isinstance(cause, LanewiseError) else InterruptedRunError(signal.SIGINT)
        error.fix = _nearest_flag(context, words, error) or error.fix
        _write_failure(json_file, html_file, error)
        raise error from None
    if isa:
        say(isa_text(result) + "\n")
    say(run_text(result))
    if result.profiled:
        from lanewise.report.profiled import profiled_text

        say("\n" + profiled_text(result.profiled, result.kernels))
    if json_file is not None:
        write(json_file, json.dumps(run_document(result), indent=1) + "\n")
    if html_file is not None:
        from lanewise.report.page import page_html

        write(html_file, page_html(result, job.files))
        tell(f"wrote {html_file}")
    keep(run_record(result, job.subject, hashes, [*job.flags, *arguments]), tell)
    if result.error:
        raise result.error
    raise typer.Exit(result.exit_status)


def _apart(words: list[str]) -> tuple[list[str], list[str]]:
    """Ours, and the program's own. The parser has dropped the "--", but what follows is last."""
    arguments = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    return words[: len(words) - len(arguments)], arguments


def _nearest_flag(context: typer.Context, words: list[str], error: LanewiseError) -> str | None:
    """The parser passes on what it does not know as the compiler's, so it suggests nothing."""
    own = [flag for parameter in context.command.params for flag in parameter.opts]
    for word in words:
        if (
            word.startswith("--")
            and f" {word} " in f" {error.message} "
            and "option" in error.message
        ):
            nearest = difflib.get_close_matches(word.partition("=")[0], own, n=1, cutoff=0.8)
            return f"did you mean {nearest[0]}?" if nearest else None
    return None


def _write_failure(json_file: str | None, html_file: str | None, error: LanewiseError) -> None:
    """For a program that never started, so that nobody reads an earlier run's file instead."""
    if json_file is not None:
        from lanewise.report.run_json import failure_document

        write(json_file, json.dumps(failure_document(error), indent=1) + "\n")
    if html_file is not None:
        from lanewise.report.page import page_html
        from lanewise.results.runs import RunResult

        write(html_file, page_html(RunResult("", False, None, "none", error=error)))
