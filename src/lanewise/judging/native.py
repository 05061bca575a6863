"""Calls a HIP or CUDA `solve`: from a library on a GPU, and in a program on the simulator."""

from __future__ import annotations

import ctypes
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from lanewise.compiler.cache import cached, digest
from lanewise.compiler.units import Unit, with_appended
from lanewise.compiler.vendor import headers
from lanewise.compiler.vendor.toolchain import find_toolchain, run, stamp
from lanewise.devices.driver import Card
from lanewise.judging.solve import Call, Parameter
from lanewise.results.errors import KernelError
from lanewise.results.findings import Finding
from lanewise.targets import Target

ADAPTER = Path(__file__).parent / "adapter.h"
SIMULATED_S = 600


def adapted(unit: Unit, parameters: Sequence[Parameter]) -> Unit:
    """The file with adapter.h after it, which gives any `solve` one signature."""
    counts, arguments = {"arrays": 0, "numbers": 0}, []
    for parameter in parameters:
        if parameter.is_stream:
            arguments.append("nullptr")
            continue
        kind = "arrays" if parameter.is_array else "numbers"
        arguments.append(f"{kind}[{counts[kind]}]")
        counts[kind] += 1
    prefix = "cuda" if unit.language == "cuda" else "hip"
    macros = f"#define LANEWISE_ARGUMENTS {', '.join(arguments)}\n"
    macros += f"#define LANEWISE_API(name) {prefix}##name\n"
    return with_appended(unit, macros + ADAPTER.read_text(encoding="utf-8"), "<call of solve>")


def call_on_gpu(unit: Unit, card: Card, given: Sequence[Tensor], numbers: Sequence[float]) -> Call:
    function = ctypes.CDLL(str(build_library(unit, card))).lanewise_solve
    function.restype = ctypes.c_char_p
    values = (ctypes.c_double * len(numbers))(*numbers)

    def call(outputs: Sequence[Tensor]) -> None:
        addresses = [it.data_ptr() for it in (*given, *outputs)]
        if error := function((ctypes.c_void_p * len(addresses))(*addresses), values):
            raise _failure(f"solve left the error {error.decode()}")

    return call


def run_on_simulator(
    unit: Unit,
    target: Target,
    cold: bool,
    given: Sequence[Tensor],
    outputs: Sequence[Tensor],
    numbers: Sequence[float],
) -> float:
    """Fills the outputs, and returns the predicted microseconds."""
    from lanewise.programs.simulated import run_simulated

    unit = with_appended(unit, (ADAPTER.parent / "harness.h").read_text("utf-8"), "<call of solve>")
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        files = [Path(folder, str(at)) for at in range(len(given) + len(outputs))]
        for file, array in zip(files, given, strict=False):
            _bytes_of(array).numpy().tofile(file)
        words: list[object] = [folder, 1 if cold else 2, len(given), len(outputs)]
        words += [*(it.nbytes for it in (*given, *outputs)), *map(float, numbers)]
        result = run_simulated([unit], list(map(str, words)), target, timeout_s=SIMULATED_S)
        if result.error:
            raise result.error
        if errors := [it for it in result.findings if it.severity == "error"]:
            raise KernelError(errors)
        if not (time_file := Path(folder, "time")).exists():
            raise _failure(f"solve ended the program, with status {result.program_status}")
        for file, array in zip(files[len(given) :], outputs, strict=True):
            _bytes_of(array).copy_(torch.from_file(str(file), size=array.nbytes, dtype=torch.uint8))
        return float(time_file.read_text())


def build_library(unit: Unit, card: Card) -> Path:
    toolchain = find_toolchain(card.vendor, card.arch)
    relocatable = "-Xcompiler=-fPIC" if card.vendor == "nvidia" else "-fPIC"

    def build(folder: Path) -> None:
        run([*toolchain.compile_command(unit, "object", folder / "solve.o"), relocatable])
        link = toolchain.link_command([folder / "solve.o"], unit.options, [], folder / "solve.so")
        run([*link, "-shared"])

    key = digest(unit.digest, toolchain, stamp(toolchain.compiler), headers.identity())
    return cached("gpu-libraries", key, build) / "solve.so"


def _bytes_of(array: Tensor) -> Tensor:
    return array.view(-1).view(torch.uint8)


def _failure(message: str) -> KernelError:
    return KernelError([Finding("failed-call", "error", message)])
