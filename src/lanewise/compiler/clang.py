"""The clang inside the ziglang wheel, and the C++ library that it builds against."""

from __future__ import annotations

import functools
import importlib.util
import json
import platform
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lanewise.compiler import cache
from lanewise.results.errors import UnsupportedError
from lanewise.targets.home import home

INCLUDE = Path(__file__).parent / "include"
HOST_TRIPLE = f"{platform.machine()}-linux-gnu"


@dataclass(frozen=True)
class StandardLibrary:
    """The system's libstdc++ if `gcc_folder` is set, else a libc++ that zig builds."""

    gcc_folder: str | None
    flags: tuple[str, ...]
    identity: str


@functools.cache
def zig() -> Path:
    if sys.platform != "linux":
        raise UnsupportedError(
            "the simulator builds programs only on Linux", fix="use WSL or a Linux container"
        )
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise UnsupportedError(
            "the simulator's compiler, the ziglang package, is not installed",
            fix="install Lanewise again with its dependencies",
        )
    return Path(spec.origin).with_name("zig")


def run_zig(*arguments: str | Path, text: str = "") -> subprocess.CompletedProcess[str]:
    """Run one of zig's tools. `text` is its standard input; the user's is left alone."""
    return subprocess.run(
        [zig(), *arguments],
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def is_library_file(name: str) -> bool:
    """Whether a file in a diagnostic or a line table is ours or the system's, not the user's."""
    is_system = name.startswith(("/usr/", "/opt/rh/")) and "/include/" in name
    return is_system or name.startswith(_library_folders())


@functools.cache
def _library_folders() -> tuple[str, ...]:
    """Triton's kernels are simulated even where there is no zig."""
    try:
        return str(INCLUDE), "<built-in>", str(zig().parent)
    except UnsupportedError:
        return str(INCLUDE), "<built-in>"


@functools.cache
def standard_library() -> StandardLibrary:
    candidates = _gcc_folders()
    identity = cache.digest(
        _stamps([Path(__file__), zig(), Path("/usr/include/stdio.h"), *candidates])
    )

    def choose(folder: Path) -> None:
        usable = (each for each in candidates if _has_headers(_system_flags(each)))
        gcc_folder = next(usable, None)
        flags = _system_flags(gcc_folder) if gcc_folder else _bundled_flags()
        (folder / "choice.json").write_text(json.dumps([gcc_folder and str(gcc_folder), flags]))

    choice = cache.cached("toolchain", identity, choose) / "choice.json"
    gcc_folder, flags = json.loads(choice.read_text())
    return StandardLibrary(gcc_folder, tuple(flags), identity)


def link_command(objects: Sequence[Path], flags: Sequence[str], output: Path) -> list[str | Path]:
    """The arguments of `run_zig` that link a shared object, with no system linker."""
    library = standard_library()
    # The program lives in a Python process: its calls must reach its own functions, not Python's.
    common: list[str | Path] = ["-shared", *objects, *flags, "-Wl,-Bsymbolic,-z,defs", "-o", output]
    if library.gcc_folder is None:
        return ["c++", "-target", HOST_TRIPLE, *common]
    driver = ["clang", "--driver-mode=g++", f"--gcc-install-dir={library.gcc_folder}", "-pthread"]
    if Path(library.gcc_folder, "libstdc++.a").exists():
        # A conda Python has loaded its own libstdc++, which may be older than these headers.
        driver += ["-static-libstdc++", "-Wl,--exclude-libs,libstdc++.a"]
    plan = run_zig(*driver, f"--target={HOST_TRIPLE}", "-###", *common)
    _linker, *arguments = shlex.split(plan.stderr.splitlines()[-1])
    return ["ld.lld", *arguments]


def _stamps(paths: Iterable[Path]) -> list[tuple[str, int]]:
    return [(str(path), path.stat().st_mtime_ns) for path in paths if path.exists()]


def _gcc_folders() -> list[Path]:
    """Newest first. Left to itself clang takes the newest, even one that has no C++ headers."""
    roots = [Path("/usr/lib/gcc"), Path("/usr/lib64/gcc")]
    found = [at.parent for root in roots for at in root.glob(f"{platform.machine()}*/*/crtendS.o")]
    return sorted(found, key=lambda at: [part.zfill(4) for part in at.name.split(".")])[::-1]


def _system_flags(gcc_folder: Path) -> list[str]:
    builtin_headers = zig().parent / "lib" / "include"
    return [f"--gcc-install-dir={gcc_folder}", "-isystem", str(builtin_headers)]


def _has_headers(flags: Sequence[str]) -> bool:
    arguments = ["clang", "-x", "c++", f"--target={HOST_TRIPLE}", *flags, "-E", "-"]
    return run_zig(*arguments, text="#include <cstdio>\n").returncode == 0


def _bundled_flags() -> list[str]:
    """The include folders and macros that `zig c++` would use, read from its verbose output."""
    probe = home() / "cache" / "toolchain" / "empty.cpp"
    probe.touch()
    verbose = run_zig("c++", "-target", HOST_TRIPLE, "-E", "-v", probe).stderr
    line = next((line for line in verbose.splitlines() if " -cc1 " in line), None)
    if line is None:
        raise UnsupportedError(f"the bundled C++ compiler does not run here:\n{verbose}")
    words = [word.split(" ", 1) for word in line.split(" -") if word.startswith(("isystem ", "D "))]
    values = [(flag, value.strip('"')) for flag, value in words]
    # zig spells a folder relative to the current one when it can.
    folders = [f"-isystem{Path(value).absolute()}" for flag, value in values if flag == "isystem"]
    return ["-nostdinc", *folders, *(f"-D{value}" for flag, value in values if flag == "D")]
