"""What the compiler says of a candidate before anything runs, and whether that rules it out."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lanewise.compiler.isa import amd, nvidia
from lanewise.compiler.units import Unit
from lanewise.devices.driver import Card
from lanewise.results.errors import CompileError, UnsupportedError
from lanewise.targets import Target, load_target
from lanewise.targets.occupancy import REGISTER_BYTES

# A few spilled registers can be the price of the best tile. So many never were, on an H100.
MOST_SCRATCH_BYTES = 256

_TOO_MUCH_LDS = re.compile(r"local memory \(([0-9]+)\) exceeds limit \(([0-9]+)\)")


@dataclass(frozen=True)
class Figures:
    """`refusal` says why it does not compile or fit. `scratch_bytes` is the most of any thread."""

    scratch_bytes: int = 0
    refusal: str | None = None

    def objection(self, start: Figures) -> str | None:
        if self.refusal is None and self.scratch_bytes > max(
            MOST_SCRATCH_BYTES, start.scratch_bytes
        ):
            return f"it spills {self.scratch_bytes:,} bytes a thread"
        return self.refusal


def triton_figures(call: Callable[[], object]) -> Figures:
    """Makes the call with each Triton kernel compiled and loaded, but none launched."""
    from triton.compiler.errors import CompilationError
    from triton.runtime.errors import OutOfResources
    from triton.runtime.jit import JITFunction

    launch, scratch_bytes = JITFunction.run, [0]

    def load(self: Any, *arguments: Any, **options: Any) -> Any:
        kernel = launch(self, *arguments, **options | {"warmup": True})
        kernel._init_handles()
        scratch_bytes.append(kernel.n_spills * REGISTER_BYTES)
        return kernel

    JITFunction.run = load
    try:
        call()
    except Exception as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, OutOfResources | CompilationError):
            cause = cause.__cause__
        if cause is None:
            raise
        if isinstance(cause, OutOfResources):
            what = cause.name.replace("shared memory", "bytes of LDS")
            return _over_the_limit(cause.required, what, cause.limit)
        while isinstance(cause.__cause__, Exception) and not getattr(cause, "error_message", None):
            cause = cause.__cause__
        return _refused(getattr(cause, "error_message", None) or str(cause))
    finally:
        JITFunction.run = launch
    return Figures(max(scratch_bytes))


def hip_figures(unit: Unit, chip: Target | Card) -> Figures:
    """By the bundled compiler for a simulated chip, and by the vendor's for a card."""
    from lanewise.compiler.device import device_ir
    from lanewise.compiler.resources import kernel_resources

    try:
        if isinstance(chip, Card):
            return Figures(_vendors_scratch_bytes(unit, chip))
        device_ir(unit, chip, checked=False)
    except CompileError as error:
        return _refused(error.message)
    except UnsupportedError as error:
        if not error.message.startswith("ptxas failed"):  # as it does for too much shared memory
            raise
        return _refused(error.message)
    kernels = kernel_resources(unit, chip).values()
    if refusals := [it.note for it in kernels if it.note and "exceeds limit" in it.note]:
        return _refused(refusals[0].partition("figures: ")[2])
    return Figures(max((it.scratch_bytes or 0 for it in kernels), default=0))


def _vendors_scratch_bytes(unit: Unit, card: Card) -> int:
    from lanewise.compiler.vendor.toolchain import find_toolchain, run

    toolchain = find_toolchain(card.vendor, card.arch)
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        assembly = Path(folder, nvidia.PTX_FILE)
        run(toolchain.compile_command(unit, "device-assembly", assembly))
        if card.vendor == "amd":
            text = assembly.read_text(encoding="utf-8", errors="replace")
            kernels = amd.read_resources(text, load_target("gfx1201"))  # scratch is alike on all
        else:
            kernels = nvidia.assembled(Path(folder), replace(load_target("h100"), arch=card.arch))
    return max((it.scratch_bytes or 0 for it in kernels.values()), default=0)


def _refused(diagnostics: str) -> Figures:
    if lds := _TOO_MUCH_LDS.search(diagnostics):
        return _over_the_limit(int(lds[1]), "bytes of LDS", int(lds[2]))
    lines = (it for it in diagnostics.splitlines() if "error" in it)
    why = next(lines, diagnostics.strip()).rpartition("error: ")[2]
    return Figures(refusal=f"it does not compile: {why[:200]}")


def _over_the_limit(needed: int, what: str, limit: int) -> Figures:
    return Figures(refusal=f"it needs {needed:,} {what}, and the limit is {limit:,}")
