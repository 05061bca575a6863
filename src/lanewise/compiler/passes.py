"""One pass of clang over a unit, host or device side, against our own headers."""

from __future__ import annotations

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from lanewise.compiler import cache, clang, names
from lanewise.compiler.diagnostics import compile_failure
from lanewise.compiler.units import Unit
from lanewise.results.errors import UnsupportedError
from lanewise.targets import Target

Side = Literal["host", "device"]

# What nvcc and g++ let through, and clang refuses by default.
_LENIENT = [
    "-Wno-c++11-narrowing",
    "-Wno-register",
    "-Wno-dynamic-exception-spec",
    "-Wno-reserved-user-defined-literal",
    "-Wno-non-pod-varargs",
    "-Wno-unknown-warning-option",
    "-Wno-unused-command-line-argument",
    "-Wno-pass-failed",
]
# nvcc leaves host code unoptimised, so programs get away with these kinds of undefined behaviour.
_FORGIVING = ["-fwrapv", "-fno-strict-aliasing", "-fno-strict-return"]
# `if (leader) x = atomicAdd(...); shuffle(x, 0)` passes an unset x, and must keep its `if`.
_UNSET_ARGUMENTS = ["-Xclang", "-no-enable-noundef-analysis"]
# Our headers are C++17, which takes nearly all older code.
_OLD_STANDARDS = ("98", "03", "0x", "11", "1y", "14")

_announce: contextvars.ContextVar[Callable[[str], object]] = contextvars.ContextVar("announce")


@contextlib.contextmanager
def announcing(tell: Callable[[str], object]) -> Iterator[None]:
    """Inside, `tell` hears of each slow step that is done only on first use."""
    token = _announce.set(tell)
    try:
        yield
    finally:
        _announce.reset(token)


def announce(step: str) -> None:
    _announce.get(lambda _step: None)(step)


def pass_key(unit: Unit, target: Target, *more: object) -> str:
    return cache.digest(unit.digest, target.arch, target.wave_size, _toolchain_key(), more)


def run_pass(unit: Unit, target: Target, side: Side, flags: Sequence[str | Path]) -> str:
    """Compile the unit with `flags` added, and return clang's warnings and remarks."""
    options = unit.options
    arguments: list[str | Path] = [*options.include_flags(), *options.macro_flags(), *flags]
    if unit.language == "c":
        library = clang.standard_library().flags
        arguments += ["-x", "c", "-std=gnu11", *_common(unit), *library]
    else:
        shared = _hip_flags(unit, target, side)
        prelude = _prelude([*shared, *options.header_macro_flags()])
        arguments += [
            *shared,
            f"-cuid={unit.digest}",
            "-Xclang",
            "-include-pch",
            "-Xclang",
            prelude,
        ]
    result = clang.run_zig("clang", *arguments, unit.path)
    if result.returncode:
        raise compile_failure(result.stderr, target)
    return result.stderr


@functools.cache
def _toolchain_key() -> str:
    ours = Path(__file__).parent
    recipes = ("passes.py", "device.py", "host.py", "names.toml")
    sources = [(ours / name).read_bytes() for name in recipes]
    headers = cache.folder_digest(clang.INCLUDE)
    return cache.digest(clang.standard_library().identity, str(ours), headers, sources)


def _common(unit: Unit) -> list[str]:
    # `#pragma omp` is ignored, which runs host loops serially; omp.h is our own.
    openmp = ["-D_OPENMP=201511"] if unit.options.openmp else []
    return [
        f"--target={clang.HOST_TRIPLE}",
        *("-isystem", str(clang.INCLUDE)),
        f"-O{unit.options.optimization}",
        *("-fPIC", "-pthread", "-fdebug-compilation-dir=.", "-fno-color-diagnostics"),
        *openmp,
        *unit.options.extra,
    ]


def _hip_flags(unit: Unit, target: Target, side: Side) -> list[str]:
    options = unit.options
    standard = options.standard or "gnu++17"
    flags = [
        *("-x", "hip", f"--cuda-{side}-only", f"--offload-arch={target.arch}"),
        f"-std={'gnu++17' if standard.endswith(_OLD_STANDARDS) else standard}",
        *("-nogpulib", "-nogpuinc", "-fdeclspec", "-fno-builtin-printf"),
        *("-D__LANEWISE__", f"-D__LANEWISE_WAVE_SIZE__={target.wave_size}"),
        f"-D__HIP_PLATFORM_{target.vendor.upper()}__",
        *_LENIENT,
        *(_FORGIVING if side == "host" else _UNSET_ARGUMENTS),
        *_common(unit),
        *("-isystem", str(names.cuda_to_hip_header())),
        *clang.standard_library().flags,
    ]
    if target.vendor == "nvidia":
        flags.append("--offload=nvptx64-nvidia-cuda")
    elif target.wave_size == 64:
        flags.append("-mwavefrontsize64")
    if target.vendor == "nvidia" or unit.language == "cuda":
        flags += ["-D__LANEWISE_CUDA__", "-D__CUDACC__"]
        flags += ["-D__CUDA_ARCH__=900"] if side == "device" else []
    if options.fast_math:
        flags.append("-ffast-math")
    if options.relocatable and side == "device":
        flags.append("-fgpu-rdc")
    return flags


def _prelude(flags: Sequence[str]) -> Path:
    """What hipcc shows a program before its first line, precompiled to halve each pass."""

    def build(folder: Path) -> None:
        announce("precompiling the HIP headers")
        emit = ["-S", "-emit-llvm", "-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp"]
        header = clang.INCLUDE / "lanewise" / "prelude.h"
        result = clang.run_zig("clang", *flags, *emit, "-w", header, "-o", folder / "prelude.pch")
        if result.returncode:
            raise UnsupportedError(f"the HIP headers do not compile this way:\n{result.stderr}")

    return cache.cached("preludes", cache.digest(_toolchain_key(), flags), build) / "prelude.pch"
