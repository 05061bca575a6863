"""What the chip's real compiler makes of a unit's kernels: their needs, and their machine code.

These explain a run and are never needed for one, so a failure here is a note, not an error.
"""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

from lanewise.compiler import cache
from lanewise.compiler.device import device_ir
from lanewise.compiler.isa import amd, amd_listing, nvidia, nvidia_listing
from lanewise.compiler.isa.ir import read_code
from lanewise.compiler.isa.lines import Conditions, by_line, source_conditions
from lanewise.compiler.passes import pass_key
from lanewise.compiler.sources import read_source
from lanewise.compiler.units import Unit
from lanewise.compiler.vendor import headers
from lanewise.compiler.vendor.toolchain import stamp
from lanewise.results.errors import LanewiseError
from lanewise.results.resources import Language, Listing, Resources
from lanewise.targets import Target

_FIGURES = "resources.json"
_SOURCES = "sources.json"
# A tool that is missing, fails, or says something that cannot be read.
_FAILURES = (LanewiseError, OSError, ValueError, LookupError)


def kernel_resources(unit: Unit, target: Target) -> dict[str, Resources]:
    """By kernel symbol. It starts from the optimised `device_ir`, so build that first."""
    if unit.language == "c":
        return {}
    try:
        return _compiled(unit, target)
    except _FAILURES as error:
        reason = next(iter(str(error).splitlines()), type(error).__name__)
    unknown = Resources(note=f"the compiler for {target.arch} gave no figures: {reason}")
    try:
        return dict.fromkeys(read_code(device_ir(unit, target, checked=False)).undefined, unknown)
    except _FAILURES:
        return {}


def assembled_resources(
    assembly: str, sources: Mapping[str, str], target: Target
) -> dict[str, Resources]:
    """Of AMD code that another compiler made from those files, which are given by name."""

    def build(folder: Path) -> None:
        (folder / "device.s").write_text(assembly, encoding="utf-8", errors="replace")
        (folder / _SOURCES).write_text(json.dumps(sources))

    file = cache.cached("isa", cache.digest(assembly, sources), build) / "device.s"
    kernels = amd.read_resources(assembly, target)
    return {symbol: replace(each, listing_file=file) for symbol, each in kernels.items()}


def listing(resources: Resources) -> Listing | None:
    """The kernel's machine code beside the user's lines; None if there is none to be had."""
    file, symbol = resources.listing_file, resources.symbol
    if file is None or symbol is None:
        return None
    try:
        user_files, conditions = _sources(file.parent)
        text = file.read_text(encoding="utf-8")
        language: Language
        if file.name != nvidia.PTX_FILE:
            language, code = "AMDGCN", amd_listing.decode(text, symbol, user_files)
        else:
            sass = _disassembly(file.with_name(nvidia.CUBIN_FILE))
            language = "SASS" if sass else "PTX"
            code = nvidia_listing.decode(sass or text, language, symbol, user_files)
    except _FAILURES:
        return None
    return Listing(language, tuple(each.instruction for each in code), by_line(code, conditions))


def compiled_sources(resources: Resources) -> Mapping[str, str]:
    """The text of the user's files, by name, as it was when the kernel was compiled."""
    with contextlib.suppress(*_FAILURES):
        if resources.listing_file:
            return _texts(resources.listing_file.parent)
    return {}


def _compiled(unit: Unit, target: Target) -> dict[str, Resources]:
    back_end = amd if target.vendor == "amd" else nvidia

    def build(folder: Path) -> None:
        code = read_code(device_ir(unit, target, checked=False))
        kernels = back_end.compile_kernels(code, unit, target, folder) if code.undefined else {}
        figures = {symbol: asdict(each) for symbol, each in kernels.items()}
        (folder / _FIGURES).write_text(json.dumps(figures, default=lambda file: file.name))
        (folder / _SOURCES).write_text(json.dumps({at: _text(at, unit) for at in code.user_files}))

    recipe = [cache.folder_digest(Path(__file__).with_name("isa"), "*.py"), stamp(Path(__file__))]
    mapping = headers.identity() if target.vendor == "nvidia" else None
    key = pass_key(unit, target, recipe, mapping, [stamp(tool) for tool in back_end.tools()])
    folder = cache.cached("isa", key, build)
    kernels = {}
    for symbol, figures in json.loads((folder / _FIGURES).read_text()).items():
        file = figures.pop("listing_file")
        kernels[symbol] = Resources(**figures, listing_file=folder / file if file else None)
    return kernels


def _text(name: str, unit: Unit) -> str:
    if name == unit.name:
        return unit.text
    with contextlib.suppress(LanewiseError, OSError):
        return read_source(Path(name)).text
    return ""


@functools.lru_cache(maxsize=8)
def _texts(folder: Path) -> Mapping[str, str]:
    texts: Mapping[str, str] = json.loads((folder / _SOURCES).read_text())
    return texts


@functools.lru_cache(maxsize=8)
def _sources(folder: Path) -> tuple[list[str], Conditions]:
    sources = _texts(folder)
    return list(sources), source_conditions(sources)


def _disassembly(cubin: Path) -> str | None:
    """nvdisasm takes most of a second, so it runs only when a listing is asked for."""
    tool = nvidia.find_tool("nvdisasm") if cubin.exists() else None
    if tool is None:
        return None

    def build(folder: Path) -> None:
        text = nvidia.run_tool(tool, "--print-code", "--print-line-info", cubin)
        (folder / "device.sass").write_text(text, encoding="utf-8")

    with contextlib.suppress(LanewiseError):  # it may be older than ptxas
        folder = cache.cached("sass", cache.digest(str(cubin), stamp(tool)), build)
        return (folder / "device.sass").read_text(encoding="utf-8")
    return None
