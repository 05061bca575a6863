"""`lanewise run`: run a HIP or CUDA program or a Python script, and report on its kernels."""

from __future__ import annotations

import contextlib
import difflib
import functools
import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from lanewise.cli.options import HtmlFile, device_option
from lanewise.cli.outputs import SOURCE_SUFFIXES, check_outputs, write_failure, write_json
from lanewise.results.errors import InputError, LanewiseError

if TYPE_CHECKING:
    from lanewise.compiler.host import Program
    from lanewise.compiler.options import Options
    from lanewise.compiler.units import Unit
    from lanewise.devices.selection import DeviceChoice
    from lanewise.results.runs import Checks, RunResult
    from lanewise.targets import Target

SLOW_BUILD_S = 4.0
SCRIPT_SUFFIXES = (".py", ".PY")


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
    from lanewise.programs.supervisor import InterruptedRunError
    from lanewise.records import file_hashes, keep
    from lanewise.report.recording import run_record
    from lanewise.report.run import isa_text, run_text
    from lanewise.report.run_json import run_document

    check_outputs(json_file, html_file)
    try:
        if thorough and no_checks:
            raise InputError("--thorough and --no-checks contradict each other")
        if timeout is not None and not timeout > 0:
            raise InputError(f"--timeout must be a positive number of seconds, not {timeout:g}")
        checks: Checks = "none" if no_checks else "thorough" if thorough else "default"
        device = device or ("gpu" if profile and not os.environ.get("LANEWISE_DEVICE") else None)
        request = _Request(device, checks, timeout, explain, html_file is not None, sweeps)
        job = _job(words or [], request)
        hashes = file_hashes(job.files)
        result = _run_profiled(job, words or [], request) if profile else job.run()
    except (LanewiseError, KeyboardInterrupt) as cause:
        error = cause if isinstance(cause, LanewiseError) else InterruptedRunError(signal.SIGINT)
        error.fix = _nearest_flag(context, words or [], error) or error.fix
        write_failure(json_file, html_file, error)
        raise error from None
    if isa:
        _say(isa_text(result) + "\n")
    _say(run_text(result))
    if result.profiled:
        from lanewise.report.profiled import profiled_text

        _say("\n" + profiled_text(result.profiled, result.kernels))
    if json_file is not None:
        write_json(json_file, run_document(result))
    if html_file is not None:
        from lanewise.report.page import write_page

        write_page(html_file, result, job.files)
        _tell(f"wrote {html_file}")
    keep(run_record(result, job.subject, hashes, job.arguments), _tell)
    if result.error:
        raise result.error
    raise typer.Exit(result.exit_status)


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


@dataclass(frozen=True)
class _Request:
    device: str | None
    checks: Checks
    timeout_s: float | None
    explain: str | None
    traces: bool
    sweeps: bool

    def choice(self, arch: str | None = None) -> DeviceChoice:
        from lanewise.devices.selection import choose_device

        choice = choose_device(self.device, default="sim", arch=arch)
        if self.explain is not None and choice.kind != "gpu":
            fix = "add --device gpu; or drop --explain, as the simulator explains every kernel"
            raise InputError("--explain replays a launch from a real GPU", fix=fix)
        return choice


@dataclass(frozen=True)
class _Job:
    """`arguments` are the compiler's flags and the program's own."""

    subject: str
    files: Sequence[str]
    arguments: Sequence[str]
    run: Callable[[], RunResult]
    program: Sequence[Unit] | Sequence[str]
    own_arguments: Sequence[str]


def _job(words: list[str], request: _Request) -> _Job:
    from lanewise.compiler.options import parse_flags

    # The parser has dropped the "--", but what follows it is still last.
    arguments = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    words = words[: len(words) - len(arguments)]
    if words[:1] == ["-m"] or any(word.endswith(SCRIPT_SUFFIXES) for word in words):
        return _script_job(words, arguments, request)
    if request.sweeps:
        raise InputError("--sweeps is for the perf_report benchmarks of a Python script")
    options, files = parse_flags(words)
    units = _load_units(files, options)
    flags = [word for word in words if word not in files]
    run = functools.partial(_run_program, units, options, arguments, request)
    return _Job(" ".join(files), files, [*flags, *arguments], run, units, arguments)


def _script_job(words: list[str], arguments: list[str], request: _Request) -> _Job:
    from lanewise.programs.gpu.explain import Wanted
    from lanewise.programs.scripts.run import Settings, run_script
    from lanewise.programs.scripts.script import find_module, load_script

    is_module = words[0] == "-m"
    if words == ["-m"]:
        raise InputError("-m needs a module's name", fix="lanewise run -m pytest -- tests/")
    named = words[:2] if is_module else [next(it for it in words if it.endswith(SCRIPT_SUFFIXES))]
    if others := [it for it in words[is_module:] if it is not named[-1]]:
        command = shlex.join(["lanewise", "run", *named, "--", *others])
        fix = f"a script's own arguments go after --: {command}"
        raise InputError(f"{others[0]} is no option of lanewise run for a script", fix=fix)
    script = (find_module if is_module else load_script)(named[-1], arguments)
    choice = request.choice()
    wanted = None if request.explain is None else Wanted.parse(request.explain)
    settings = Settings(request.checks, request.traces, request.sweeps, wanted)

    def run() -> RunResult:
        with _announcing_first_use():
            return run_script(script, choice, settings, request.timeout_s)

    return _Job(" ".join(named), [] if is_module else named, arguments, run, named, arguments)


def _run_profiled(job: _Job, words: list[str], request: _Request) -> RunResult:
    from lanewise.devices.selection import open_gpu
    from lanewise.programs.gpu.profile import run_profiled

    choice = request.choice()
    if choice.kind != "gpu":
        fix = "use --device gpu; or drop --profile, as the simulator always counts"
        raise InputError("--profile reads the counters of a real GPU", fix=fix)

    def simulate(device: str, limit_s: float) -> RunResult:
        return _job(words, _Request(device, "none", limit_s, None, False, False)).run()

    gpu, timeout_s = open_gpu(choice.index), request.timeout_s
    return run_profiled(job.run, job.program, job.own_arguments, simulate, gpu, timeout_s, _tell)


def _run_program(
    units: list[Unit], options: Options, arguments: list[str], request: _Request
) -> RunResult:
    choice, timeout_s = request.choice(options.arch), request.timeout_s
    if choice.kind == "sim":
        target = _target(choice.chip, ":" in (request.device or ""), options)
        return _simulate(units, arguments, target, request)
    from lanewise.programs.gpu import run_explained, run_on_gpu

    if request.explain is None:
        return run_on_gpu(units, arguments, choice.index, timeout_s, _tell)
    explanation = request.explain, request.checks, request.traces
    return run_explained(units, arguments, choice.index, timeout_s, *explanation, _tell)


def _load_units(files: Sequence[str], options: Options) -> list[Unit]:
    from lanewise.compiler.units import load_unit

    if not files:
        raise InputError(
            "no source file is named", fix="lanewise run prog.hip, or lanewise run script.py"
        )
    for file in files:
        is_source = file.endswith(SOURCE_SUFFIXES)
        if file is not files[0] and not is_source and not os.path.lexists(file):
            raise InputError(f"no such file: {file}", fix="the program's arguments go after --")
    return [load_unit(file, options) for file in files]


def _target(chip: str, named: bool, options: Options) -> Target:
    """--offload-arch overrules a chip that is only the default, but not one that --device names."""
    from lanewise.targets import load_target
    from lanewise.targets.stand_ins import chips_for

    if options.architectures:
        wanted = ", ".join(options.architectures)
        chips = chips_for(options.architectures)
        if chip not in chips and named:
            raise InputError(
                f"--device sim:{chip} cannot run code built for {wanted}",
                fix="drop one of the two flags; either is enough",
            )
        chip = chip if chip in chips else chips[0]
        if load_target(chip).arch not in options.architectures:
            _say(f"lanewise: there is no model of {wanted}; building for its relative, {chip}")
    return load_target(chip).with_wave_size(options.wave_size)


def _simulate(
    units: list[Unit], arguments: list[str], target: Target, request: _Request
) -> RunResult:
    from lanewise.programs.simulated import run_simulated

    def on_built(program: Program) -> None:
        slow_build.cancel()
        if program.warnings:
            _say(program.warnings.rstrip())

    names = ", ".join(unit.name for unit in units)
    slow_build = threading.Timer(SLOW_BUILD_S, _tell, [f"compiling {names}"])
    slow_build.start()
    try:
        with _announcing_first_use():
            return run_simulated(
                units,
                arguments,
                target,
                request.checks,
                request.timeout_s,
                on_built,
                request.traces,
            )
    finally:
        slow_build.cancel()


def _announcing_first_use() -> contextlib.AbstractContextManager[object]:
    from lanewise.compiler.passes import announcing

    tell_once, lock = functools.cache(lambda step: _tell(f"first use: {step}")), threading.Lock()

    def announce(step: str) -> None:
        with lock:  # the host's and the device's builds reach a step together
            tell_once(step)

    return announcing(announce)


def _tell(news: str) -> None:
    _say(f"lanewise: {news}")


def _say(text: str) -> None:
    from lanewise.report.phrases import printable

    with contextlib.suppress(OSError):  # whoever was reading has gone
        if sys.stderr:
            print(printable(text), file=sys.stderr, flush=True)
