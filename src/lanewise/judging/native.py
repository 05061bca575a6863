"""Calls a HIP or CUDA `solve` from a library, which is built for a GPU or for the simulator."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from torch import Tensor

from lanewise.compiler.cache import cached, digest
from lanewise.compiler.units import Unit, with_appended
from lanewise.compiler.vendor import headers
from lanewise.compiler.vendor.toolchain import find_toolchain, run, stamp
from lanewise.devices.driver import Card
from lanewise.judging.solve import Call, Parameter
from lanewise.results.errors import CompileError, KernelError
from lanewise.results.findings import Finding

ADAPTER = Path(__file__).parent / "adapter.h"

Entry = Callable[[Sequence[int], Sequence[float]], None]
"""A `solve` that takes its arrays' addresses, and its numbers."""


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
    solve = _gpu_entry(unit, card)
    return lambda outputs: solve([it.data_ptr() for it in (*given, *outputs)], numbers)


def build_library(unit: Unit, card: Card) -> Path:
    toolchain = find_toolchain(card.vendor, card.arch)
    relocatable = "-Xcompiler=-fPIC" if card.vendor == "nvidia" else "-fPIC"

    def build(folder: Path) -> None:
        run([*toolchain.compile_command(unit, "object", folder / "solve.o"), relocatable])
        link = toolchain.link_command([folder / "solve.o"], unit.options, [], folder / "solve.so")
        run([*link, "-shared"])

    key = digest(unit.digest, toolchain, stamp(toolchain.compiler), headers.identity())
    return cached("gpu-libraries", key, build) / "solve.so"


@functools.cache
def _gpu_entry(unit: Unit, card: Card) -> Entry:
    return entry_of(load_library(build_library(unit, card)))


def load_library(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise CompileError(f"its library cannot be loaded: {error}") from error


def entry_of(library: ctypes.CDLL) -> Entry:
    function = library.lanewise_solve
    function.restype = ctypes.c_char_p

    def solve(addresses: Sequence[int], numbers: Sequence[float]) -> None:
        arrays = (ctypes.c_void_p * len(addresses))(*addresses)
        if error := function(arrays, (ctypes.c_double * len(numbers))(*numbers)):
            message = f"solve left the error {error.decode()}"
            raise KernelError([Finding("failed-call", "error", message)])

    return solve
