"""The layouts that Triton chose for a kernel's tiles, read from its GPU dialect by Triton."""

from __future__ import annotations

import contextlib
import os
import pickle
import re
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from lanewise.compiler.clang import is_library_file
from lanewise.compiler.isa.ir import unescaped_name
from lanewise.results.findings import Location
from lanewise.results.tiles import Tile

_OPERATION = r"(?:tt|amdg|amdgpu)\.(?:buffer_)?(load|store|atomic|dot)(?:_rmw|_cas|_scaled)?"
_LINE = re.compile(rf"^ +(?:%\S+ = )?{_OPERATION} .* loc\((.*)\)$", re.MULTILINE)
_TENSOR = re.compile(r"tensor<((?:\d+x)+)(?:!tt\.ptr<)?(\w+)")


def read_tiles(paths: Collection[Path]) -> dict[Path, tuple[Tile, ...]]:
    """Those that each kernel loads, stores and multiplies. They only explain: a failure gives none.

    Triton reads them in another process, because doing so leaves it complaining of leaks at exit.
    """
    if not paths:
        return {}
    command = [sys.executable, "-P", "-m", __name__, *map(str, paths)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    reader = subprocess.run(command, capture_output=True, env=environment, check=False)
    return {} if reader.returncode else pickle.loads(reader.stdout)


def _main(paths: Iterable[Path]) -> None:
    found = {}
    for path in paths:
        with contextlib.suppress(RuntimeError, ValueError):  # a layout that it cannot describe
            found[path] = tuple(dict.fromkeys(_tiles(path)))
    sys.stdout.buffer.write(pickle.dumps(found))


def _tiles(path: Path) -> Iterator[Tile]:
    from triton._C.libtriton import amd, gluon_ir, ir

    text, context = path.read_text(encoding="utf-8"), ir.context()
    ir.load_dialects(context)
    amd.load_dialects(context)
    module, builder = ir.parse_mlir_module(str(path), context), gluon_ir.GluonOpBuilder(context)
    operations: list[Any] = []
    module.walk(operations.append)
    wanted = [it for it in operations if re.fullmatch(_OPERATION, it.get_name())]
    aliases = dict(re.findall(r"^(#loc\d*) = loc\((.*)\)$", text, re.MULTILINE))
    # An operation does not tell Python its line, so the text is read alongside.
    for operation, (kind, place) in zip(wanted, _LINE.findall(text), strict=True):
        value = operation.get_operand(0) if kind == "store" else operation.get_result(0)
        if tensor := _TENSOR.match(str(value.get_type())):
            shape = [int(size) for size in tensor[1].split("x")[:-1]]
            layout = builder.get_gluon_layout_from_tensor(value)._to_ir(builder)
            linear = builder.to_linear_layout(layout, shape)
            bases = linear.reg_bases, linear.lane_bases, linear.warp_bases
            registers, lanes, waves = (tuple(map(tuple, each)) for each in bases)
            where = _location(place, aliases)
            yield Tile(kind, where, tuple(shape), tensor[2], registers, lanes, waves)


def _location(place: str, aliases: dict[str, str]) -> Location | None:
    """A call site names the callee first."""
    while "#loc" in place:
        place = re.sub(r"#loc\d*", lambda alias: aliases.get(alias[0], ""), place)
    pairs = re.findall(r'"([^"]*)":(\d+)', place)
    found = (Location(unescaped_name(file), int(line)) for file, line in pairs)
    return next((it for it in found if not is_library_file(it.file)), None)


if __name__ == "__main__":
    _main(map(Path, sys.argv[1:]))
