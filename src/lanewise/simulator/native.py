"""A kernel's wave code as machine code, kept on disk."""

from __future__ import annotations

import ctypes
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lanewise.compiler import cache
from lanewise.simulator import jit
from lanewise.simulator.ir.module import Module
from lanewise.simulator.ir.syntax import Function
from lanewise.simulator.wave.kernel import KernelPlan

Entry = Callable[[int, int], int]

ENTRIES = ("start_blocks", "resume_block")
_ENTRY_TYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)


@dataclass(frozen=True)
class NativeKernel:
    """The two entries are described in wave/scheduler.py."""

    plan: KernelPlan
    start_blocks: Entry
    resume_block: Entry


def native_kernel(module: Module, key: str, function: Function, plan: KernelPlan) -> NativeKernel:
    """`key` stands for the module's text, and `plan` is what is known before translating."""

    def build(folder: Path) -> None:
        from lanewise.simulator.wave.scheduler import wave_code

        modules = wave_code(module, function, plan, *ENTRIES).modules()
        for number, (is_optimised, text) in enumerate(modules.items()):
            (folder / f"{number}.o").write_bytes(jit.machine_code(text, is_optimised))
        (folder / "plan.pickle").write_bytes(pickle.dumps(plan))

    engine = cache.folder_digest(Path(__file__).parent, "*.py")
    whole_key = cache.digest(key, function.name, plan, engine, jit.processor())
    folder = cache.cached("waves", whole_key, build)
    objects = [path.read_bytes() for path in folder.glob("*.o")]
    start, resume = map(_ENTRY_TYPE, jit.load(objects, ENTRIES))
    return NativeKernel(pickle.loads((folder / "plan.pickle").read_bytes()), start, resume)
