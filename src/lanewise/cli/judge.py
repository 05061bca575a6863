"""`lanewise judge`: is this candidate right, and is it faster?"""

from __future__ import annotations

import json
from typing import Annotated

import typer

from lanewise.cli import completion
from lanewise.cli.documents import JsonFile, check_destination, present, status_line, tell
from lanewise.cli.options import Device, repeatable


def judge(
    problem: Annotated[
        str,
        typer.Argument(
            metavar="PROBLEM",
            help="A name from `lanewise problems`, a KernelBench file, or a GPU MODE task.",
            autocompletion=completion.problems,
        ),
    ],
    candidate: Annotated[
        str,
        typer.Argument(
            metavar="CANDIDATE", help="A Triton or PyTorch file, or a HIP file that defines solve."
        ),
    ],
    device: Device = None,
    settings: Annotated[
        list[str] | None, repeatable("NAME=V", "Change one of the problem's sizes.", "--set")
    ] = None,
    dtype: Annotated[
        str | None,
        typer.Option(
            metavar="TYPE", help="float32, float16 or bfloat16.", autocompletion=completion.dtypes
        ),
    ] = None,
    baseline: Annotated[
        str, typer.Option(metavar="WHAT", help="eager, compile, or another candidate's file.")
    ] = "eager",
    fixed_shapes: Annotated[
        bool, typer.Option("--fixed-shapes", help="Try no other sizes than the problem's own.")
    ] = False,
    fixed_values: Annotated[
        bool, typer.Option("--fixed-values", help="Try no other signs or scales than its own.")
    ] = False,
    check_only: Annotated[bool, typer.Option("--check-only", help="Do not time it.")] = False,
    processes: Annotated[
        int, typer.Option(metavar="N", help="Judge it so many times, in fresh processes.")
    ] = 1,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="For the inputs. [default: a secret one]")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="For each call. [default: 60 or more]")
    ] = None,
    memory: Annotated[
        float | None, typer.Option(metavar="GIB", help="Of the host's. [default: 4 or more]")
    ] = None,
    json_file: JsonFile = None,
) -> None:
    """Say if a kernel is right, and if it is faster.

    The candidate runs in a process of its own, on hidden inputs. That keeps it honest, but it is no
    security sandbox. The exit status is 0 only if it is correct.

    \b
    Examples:
      lanewise judge softmax mine.py
      lanewise judge problem.py mine.hip --set batch_size=16
      lanewise judge matmul new.py --baseline old.py
    """
    from lanewise.judging.judge import Judge, read_baseline, read_candidate
    from lanewise.records import keep
    from lanewise.report.verdict import to_record, verdict_json, verdict_text
    from lanewise.results.verdicts import Assignment, Terms

    check_destination(json_file, problem, candidate, baseline)
    assignment = Assignment(
        problem,
        device,
        tuple(settings or ()),
        dtype,
        not fixed_shapes,
        other_values=not fixed_values,
    )
    source = read_candidate(candidate)
    terms = Terms(read_baseline(baseline), not check_only, seed, processes, timeout, memory)
    with status_line("setting the problem") as status, Judge(assignment, timeout_s=timeout) as own:
        status.update("judging")
        verdict = own.judge(source, terms)
    run_id = keep(to_record(verdict), tell)
    present(
        lambda: verdict_text(verdict),
        json_file,
        lambda: json.dumps(verdict_json(verdict, run_id), indent=1),
    )
    if run_id is not None:
        tell(f"kept as run {run_id}")
    raise typer.Exit(verdict.exit_status)
