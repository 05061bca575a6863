"""LLVM IR to machine code for this processor, and machine code into this process."""

from __future__ import annotations

import ctypes
import functools
import itertools
import threading
from collections.abc import Sequence

import llvmlite.binding as llvm

_library_numbers = itertools.count()
_lock = threading.Lock()
_loaded: list[object] = []  # code is unmapped when its handle dies


@functools.cache
def processor() -> tuple[str, str]:
    """Its name and features, which any cached machine code depends on."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def machine_code(text: str, is_optimised: bool = True) -> bytes:
    """The IR must already be in the shape that is wanted: it is only tidied first."""
    name, features = processor()
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=name, features=features, opt=int(is_optimised), reloc="pic", codemodel="small"
    )
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_simplify_cfg_pass()
    passes.add_sroa_pass()
    passes.add_dead_code_elimination_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(module))


def load(objects: Sequence[bytes], names: Sequence[str]) -> list[int]:
    """The addresses of those functions."""
    with _lock:
        builder = llvm.JITLibraryBuilder().add_current_process()
        for code in objects:
            builder.add_object_img(code)
        for name in names:
            builder.export_symbol(name)
        _loaded.append(library := builder.link(_linker(), f"library{next(_library_numbers)}"))
    return [library[name] for name in names]


@functools.cache
def _linker() -> llvm.LLJIT:
    processor()
    # Wave code calls libm, and libgcc to convert 16-bit floats on a processor that cannot.
    for name in ("libm.so.6", "libgcc_s.so.1"):
        ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
    # The older linker maps each section by itself, and aborts if two land over 2 GiB apart.
    return llvm.create_lljit_compiler(use_jit_link=True)
