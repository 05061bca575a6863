"""From the words of `lanewise run` to a run: of a program or a script, simulated or on a GPU.

Each of those ways is imported only when it is taken, since a GPU's need not have the simulator.
"""

from __future__ import annotations

import contextlib
import functools
import os
import shlex
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lanewise.compiler.options import Options, parse_flags
from lanewise.compiler.passes import announcing
from lanewise.compiler.units import Unit, load_unit
from lanewise.devices.selection import DeviceChoice, choose_device, open_gpu
from lanewise.results.errors import InputError
from lanewise.results.runs import Checks, RunResult
from lanewise.targets import Target, load_target
from lanewise.targets.stand_ins import chips_for

SCRIPT_SUFFIXES = (".py", ".PY")
COMPILED_SUFFIXES = (".hip", ".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp")


@dataclass(frozen=True)
class Request:
    """`say` prints a text as it is, apart from the program's output. `traces` are for the page."""

    say: Callable[[str], object]
    device: str | None
    checks: Checks
    timeout_s: float | None
    explain: str | None = None
    traces: bool = False
    sweeps: bool = False

    def tell(self, news: str) -> None:
        self.say(f"lanewise: {news}")

    def choice(self, arch: str | None = None) -> DeviceChoice:
        choice = choose_device(self.device, default="sim", arch=arch)
        if self.explain is not None and choice.kind != "gpu":
            fix = "add --device gpu; or drop --explain, as the simulator explains every kernel"
            raise InputError("--explain replays a launch from a real GPU", fix=fix)
        return choice


@dataclass(frozen=True)
class Job:
    """`program` is the units, or the words that name a script to Python."""

    subject: str
    files: Sequence[str]
    flags: Sequence[str]
    program: Sequence[Unit] | Sequence[str]
    run: Callable[[], RunResult]


def prepare(words: list[str], arguments: list[str], request: Request) -> Job:
    """`words` are files and the compiler's flags, and `arguments` are the program's own."""
    if words[:1] == ["-m"] or any(word.endswith(SCRIPT_SUFFIXES) for word in words):
        return _script_job(words, arguments, request)
    if request.sweeps:
        raise InputError("--sweeps is for the perf_report benchmarks of a Python script")
    options, files = parse_flags(words)
    units = _load_units(files, options)
    flags = [word for word in words if word not in files]
    run = functools.partial(_run_program, units, options, arguments, request)
    return Job(" ".join(files), files, flags, units, run)


def profile(job: Job, words: list[str], arguments: list[str], request: Request) -> RunResult:
    """In place of `job.run`. The rest is what the job was prepared from."""
    from lanewise.programs.gpu.profile import run_profiled

    choice = request.choice()
    if choice.kind != "gpu":
        fix = "use --device gpu; or drop --profile, as the simulator always counts"
        raise InputError("--profile reads the counters of a real GPU", fix=fix)

    def simulate(device: str, limit_s: float) -> RunResult:
        return prepare(words, arguments, Request(request.say, device, "none", limit_s)).run()

    gpu, timeout_s = open_gpu(choice.index), request.timeout_s
    return run_profiled(job.run, job.program, arguments, simulate, gpu, timeout_s, request.tell)


def _script_job(words: list[str], arguments: list[str], request: Request) -> Job:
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
        with _announcing_first_use(request):
            return run_script(script, choice, settings, request.timeout_s)

    return Job(" ".join(named), [] if is_module else named, [], named, run)


def _load_units(files: Sequence[str], options: Options) -> list[Unit]:
    if not files:
        raise InputError(
            "no source file is named", fix="lanewise run prog.hip, or lanewise run script.py"
        )
    for file in files[1:]:
        if not file.endswith(COMPILED_SUFFIXES) and not os.path.lexists(file):
            raise InputError(f"no such file: {file}", fix="the program's arguments go after --")
    return [load_unit(file, options) for file in files]


def _run_program(
    units: list[Unit], options: Options, arguments: list[str], request: Request
) -> RunResult:
    choice, timeout_s = request.choice(options.arch), request.timeout_s
    if choice.kind == "sim":
        from lanewise.programs.simulated import run_simulated

        target = _target(choice.chip, options, request)
        with _announcing_first_use(request):
            return run_simulated(
                units, arguments, target, request.checks, timeout_s, request.traces, request.say
            )
    from lanewise.programs.gpu import run_explained, run_on_gpu

    if request.explain is None:
        return run_on_gpu(units, arguments, choice.index, timeout_s, request.tell)
    explanation = request.explain, request.checks, request.traces
    return run_explained(units, arguments, choice.index, timeout_s, *explanation, request.tell)


def _target(chip: str, options: Options, request: Request) -> Target:
    """--offload-arch overrules a chip that is only the default, but not one that --device names."""
    if options.architectures:
        wanted = ", ".join(options.architectures)
        chips = chips_for(options.architectures)
        if chip not in chips and ":" in (request.device or ""):
            raise InputError(
                f"--device sim:{chip} cannot run code built for {wanted}",
                fix="drop one of the two flags; either is enough",
            )
        chip = chip if chip in chips else chips[0]
        if load_target(chip).arch not in options.architectures:
            request.tell(f"there is no model of {wanted}; building for its relative, {chip}")
    return load_target(chip).with_wave_size(options.wave_size)


def _announcing_first_use(request: Request) -> contextlib.AbstractContextManager[object]:
    tell_once = functools.cache(lambda step: request.tell(f"first use: {step}"))
    lock = threading.Lock()

    def announce(step: str) -> None:
        with lock:  # the host's and the device's builds reach a step together
            tell_once(step)

    return announcing(announce)
