"""A program's units and the timing shim, compiled and linked by the vendor's toolchain."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from lanewise.compiler.cache import cached, digest
from lanewise.compiler.options import Options
from lanewise.compiler.units import Unit, load_unit
from lanewise.compiler.vendor import headers
from lanewise.compiler.vendor.nvcc import Nvcc, find_cupti
from lanewise.compiler.vendor.toolchain import Toolchain, find_toolchain, run, stamp
from lanewise.devices.driver import Card
from lanewise.programs.progress import telling_if_slow

SHIM = Path(__file__).parent / "shim"
OWN_PATH = Path(__file__).parents[1] / "shim" / "own_path.c"

_WRAPPED = ("__{}RegisterFunction", "{}LaunchKernel", "{}LaunchCooperativeKernel", "{}DeviceReset")
_WRAPPED_IN_CUDA = (
    *("cudaLaunchKernelExC", "__cudaGetKernel", "__cudaLaunchKernel"),
    *("cudaStreamCreate", "cudaStreamCreateWithFlags", "cudaStreamCreateWithPriority"),
    *("cudaGraphLaunch", "cudaSetDevice"),
)
_WRAPPED_TO_CAPTURE = (
    *("__{}RegisterVar", "__{}RegisterManagedVar", "{}Malloc", "{}MallocAsync", "{}MallocManaged"),
    *("{}MallocFromPoolAsync", "{}MallocPitch", "{}Malloc3D", "{}MallocHost", "{}HostAlloc"),
    *("{}HostRegister", "{}HostUnregister", "{}Free", "{}FreeAsync", "{}FreeHost"),
    *("hipHostMalloc", "hipHostFree", "hipExtMallocWithFlags"),
)
# Wrapped, not replaced, so that the vendor's libraries still find the real executable.
_PATH_CALLS = ("readlink", "realpath")


def build_executable(
    units: Sequence[Unit], card: Card, tell: Callable[[str], object], captures: bool = False
) -> Path:
    """With `captures`, the shim also follows allocations, so that it can capture a launch."""
    news = f"compiling {', '.join(unit.name for unit in units)} for {card.product}"
    with telling_if_slow(tell, news):
        return _build(units, find_toolchain(card.vendor, card.arch), captures)


def _build(units: Sequence[Unit], toolchain: Toolchain, captures: bool) -> Path:
    prefix = "cuda" if isinstance(toolchain, Nvcc) else "hip"
    calls = (*_WRAPPED, *_WRAPPED_TO_CAPTURE * captures, *_PATH_CALLS)
    wrapped = [name.format(prefix) for name in calls]
    shim_options = Options(optimization="2", defines=("LANEWISE_CAPTURES",) * captures)
    libraries: list[Path] = []
    if isinstance(toolchain, Nvcc):
        wrapped += _WRAPPED_IN_CUDA
        if cupti := find_cupti(toolchain.root):
            folder, library = cupti
            defines = (*shim_options.defines, "LANEWISE_CUPTI")
            shim_options = replace(shim_options, include_dirs=(str(folder),), defines=defines)
            libraries.append(library)

    options = units[0].options
    if any(re.search(r'#\s*include\s*[<"]hip/hiprtc\.h', unit.text) for unit in units):
        options = replace(options, libraries=(*options.libraries, "hiprtc"))
    renamed = Options(defines=tuple(f"{name}=__wrap_{name}" for name in _PATH_CALLS))
    everything = [*units, load_unit(SHIM / "shim.hip", shim_options), load_unit(OWN_PATH, renamed)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(lambda unit: _object(unit, toolchain), everything))

    def link(folder: Path) -> None:
        run(toolchain.link_command([*objects, *libraries], options, wrapped, folder / "program"))

    # A static library is copied into the program, so a newer one must be linked again.
    archives = (
        Path(at, f"lib{name}.a") for at in options.library_dirs for name in options.libraries
    )
    linked = [stamp(file) for file in [*libraries, *archives] if file.exists()]
    key = digest(objects, options, linked, Path.cwd() if options.library_dirs else None)
    return cached("gpu-programs", key, link) / "program"


def _object(unit: Unit, toolchain: Toolchain) -> Path:
    def build(folder: Path) -> None:
        run(toolchain.compile_command(unit, "object", folder / "unit.o"))

    key = digest(unit.digest, toolchain, stamp(toolchain.compiler), headers.identity())
    return cached("gpu-objects", key, build) / "unit.o"
