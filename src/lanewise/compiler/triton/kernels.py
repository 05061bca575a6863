"""A kernel that Triton has compiled, taken from Triton's own cache."""

from __future__ import annotations

import copy
import functools
import linecache
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from lanewise.compiler import cache
from lanewise.compiler.inlining import flattened
from lanewise.compiler.isa.ir import unescaped_name
from lanewise.compiler.resources import assembled_resources
from lanewise.compiler.triton import ir
from lanewise.results.errors import UnsupportedError
from lanewise.results.resources import Resources
from lanewise.targets import Target

# What `clang.is_library_file` takes for a file that is not the user's.
_LIBRARY = "<built-in>/triton"
_COMMENTED_FILE = re.compile(r"(; |@\[ )([^:\n]+)(?=:\d)")


class TritonKernel:
    """`source` and `metadata` are what Triton hands a launcher."""

    def __init__(self, source: Any, metadata: Any, target: Target):
        from triton.runtime.cache import get_cache_manager

        self.name: str = metadata.name
        self._source, self._metadata, self._target = source, metadata, target
        group = get_cache_manager(metadata.hash).get_group(f"{source.name[:150]}.json") or {}
        self._files = {Path(name).suffix[1:]: Path(path) for name, path in group.items()}

    def text(self, stage: str) -> str:
        """The output of one of Triton's stages: "ttgir", "llir" or "amdgcn"."""
        if stage not in self._files:
            raise UnsupportedError(
                f"Triton kept no {stage} of {self.name}, and the simulator needs it",
                fix="unset TRITON_STORE_BINARY_ONLY, and empty Triton's cache",
            )
        return self._files[stage].read_text(encoding="utf-8", errors="replace")

    @functools.cached_property
    def ir_path(self) -> Path:
        """Its LLVM IR as one function, with the user's names for files."""
        text = self.text("llir")

        def respelled(path: re.Match[str]) -> str:
            return ir.escaped_name(self.spelled(unescaped_name(path[0])))

        def build(folder: Path) -> None:
            calls_host = "@printfFormat" in text or "llvm.amdgcn.s.sendmsg" in text
            given = self._without_host_calls() if calls_host else text
            readable = ir.readable(given, self.spelled, self._metadata.enable_fp_fusion)
            (path := folder / "device.ll").write_text(readable, encoding="utf-8")
            layouts = re.sub(r'(?<=loc\(")[^"]*(?=":\d)', respelled, self.text("ttgir"))
            (folder / "device.ttgir").write_text(layouts, encoding="utf-8", errors="replace")
            if readable.count("\ndefine ") > 1:
                path.write_bytes(self._inlined(path))

        recipe = cache.folder_digest(Path(__file__).parent, "*.py")
        key = cache.digest(text, self._metadata.hash, self._own_file, recipe)
        return cache.cached("triton", key, build) / "device.ll"

    @functools.cached_property
    def resources(self) -> Resources:
        files = ir.source_paths(self.ir_path.read_text(encoding="utf-8"))
        own = [file for file in files if not file.startswith(_LIBRARY)]
        assembly = self.text("amdgcn")
        # The assembly's comments name a file without its folder.
        pairs = re.findall(r'\.file\s+\d+ "(.*)" "(.*)"', assembly)
        names = {name: self.spelled(f"{folder}/{name}") for folder, name in pairs}
        assembly = _COMMENTED_FILE.sub(lambda it: it[1] + names.get(it[2], it[2]), assembly)
        sources = {file: "".join(linecache.getlines(file)) for file in own}
        found = assembled_resources(assembly, sources, self._target)[self.name]
        return replace(found, layouts_file=self.ir_path.with_name("device.ttgir"))

    def spelled(self, path: str) -> str:
        """Triton's cache goes by a kernel's text, so its path there may be that of an old copy."""
        import triton

        library = str(Path(triton.__file__).parent)
        if path.startswith(library + "/"):
            return _LIBRARY + path.removeprefix(library)
        if in_another_environment := re.search(r"-packages/triton(/.*)", path):
            return _LIBRARY + in_another_environment[1]
        if not self._own_file or not self._cached_path:
            return path
        if path == self._cached_path:
            return self._own_file
        way = os.path.relpath(path, Path(self._cached_path).parent)
        beside = os.path.normpath(Path(self._own_file).parent / way)
        return beside if Path(beside).is_file() and not way.startswith("../../") else path

    @functools.cached_property
    def _own_file(self) -> str | None:
        function = getattr(getattr(self._source, "fn", None), "fn", None)
        return function.__code__.co_filename if function else None

    @functools.cached_property
    def _cached_path(self) -> str | None:
        unit = re.search(r"!DICompileUnit\(.*?file: (!\d+)", text := self.text("llir"))
        file = unit and re.search(rf"(?m)^{unit[1]} = .*", text)
        return ir.path_of(file[0]) if file else None

    def _inlined(self, path: Path) -> bytes:
        try:
            return flattened([path], checked=False).read_bytes()
        except RuntimeError as error:
            raise UnsupportedError(
                f"this Triton's IR for {self.name} is too new for the simulator's LLVM: {error}",
                fix="remove noinline=True from what it calls, or upgrade Lanewise",
            ) from error

    def _without_host_calls(self) -> str:
        """Its last stage again, with the calls that print left as calls.

        AMD's library makes of each a long exchange with a thread of the host.
        """
        from triton._C import libtriton
        from triton.compiler.compiler import make_backend, parse

        metadata = self._metadata._asdict()
        backend = make_backend(metadata["target"])
        options = copy.copy(backend.parse_options(metadata))
        libraries = tuple(it for it in options.extern_libs if it[0] != "ockl")
        object.__setattr__(options, "extern_libs", libraries)
        context = libtriton.ir.context()
        libtriton.ir.load_dialects(context)
        backend.load_dialects(context)
        module = parse(str(self._files["ttgir"]), "ttgir", context)
        return str(backend.make_llir(module, metadata, options))
