"""A file to start from: the problem's statement, its `solve`, and a kernel with nothing in it."""

from __future__ import annotations

import inspect
import textwrap
from dataclasses import dataclass

from lanewise.judging.practice import load_exercise, load_spec
from lanewise.judging.practice.specs import Practice
from lanewise.operators.ladder import Language

WIDTH = 100
_ELEMENTS = {"float32": "float", "bfloat16": "__hip_bfloat16", "int32": "int"}

_HIP = """\
{opening}
{includes}#include <hip/hip_runtime.h>

#define THREADS 256

{kernel} {{
  const size_t i = size_t(blockIdx.x) * THREADS + threadIdx.x;
  // Your kernel goes here.
}}

{solve} {{
  const size_t elements = {elements};
  const int blocks = (elements + THREADS - 1) / THREADS;
{launch};
}}
"""

_TRITON = '''\
"""{opening}
"""

import triton
import triton.language as tl

BLOCK = 1024
NUM_WARPS = 4


@triton.jit
{kernel}:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    # Your kernel goes here.


{solve}:
    grid = (triton.cdiv({elements}, BLOCK),)
{launch}
'''


@dataclass(frozen=True)
class Parameter:
    """One of `solve`'s. An array has a `shape`, and its type is torch's; a number's is C's."""

    name: str
    type: str
    shape: tuple[str, ...] | None = None
    is_output: bool = False

    @property
    def in_hip(self) -> str:
        if self.shape is None:
            return f"{self.type} {self.name}"
        return f"{'const ' * (not self.is_output)}{_ELEMENTS[self.type]}* {self.name}"


def parameters(name: str) -> list[Parameter]:
    """The inputs, the output, the sizes and the options. Arrays are float32 if they may be."""
    spec, arrays = load_spec(name), load_exercise(name).arrays
    dtype = "float32" if "float32" in spec.dtypes else spec.cases[0].dtype
    indices = spec.indices if isinstance(spec, Practice) else {}
    found = []
    for at, array in enumerate(arrays):
        word, _, sizes = array.removesuffix("]").partition("[")
        shape = tuple(filter(None, sizes.split(", ")))
        found += [Parameter(word, "int32" if at in indices else dtype, shape, array == arrays[-1])]
    found += [Parameter(it, "int") for it in spec.dimensions]
    options = inspect.signature(spec.reference).parameters.values()
    return found + [
        Parameter(it.name, type(it.default).__name__) for it in options if it.default != it.empty
    ]


def signature(name: str, language: Language) -> str:
    if language == "hip":
        return _call('extern "C" void solve', [it.in_hip for it in parameters(name)])
    return _call("def solve", [it.name for it in parameters(name)])


def starter(name: str, language: Language, file: str) -> str:
    """It launches a thread for each element of the output, or of the input that is reduced."""
    exercise, given = load_exercise(name), parameters(name)
    names, kernel = [it.name for it in given], f"{name}_kernel"
    output = next(it.shape for it in given if it.is_output)
    sizes = output if output and not output[0].isdigit() else given[0].shape or ()
    opening = [
        *exercise.statement.splitlines(),
        "",
        *(f"    {it}" for it in exercise.arrays),
        "",
        f"To have it checked and timed: lanewise judge {name} {file}",
    ]
    if language == "triton":
        return _TRITON.format(
            opening="\n".join(opening),
            kernel=_call(f"def {kernel}", [*names, "BLOCK: tl.constexpr"]),
            solve=signature(name, language),
            elements=" * ".join(sizes),
            launch=_call(f"    {kernel}[grid]", [*names, "BLOCK", "num_warps=NUM_WARPS"]),
        )
    return _HIP.format(
        opening="\n".join(f"// {line}".rstrip() for line in opening),
        includes="#include <hip/hip_bf16.h>\n" * (given[0].type == "bfloat16"),
        kernel=_call(f"__global__ void {kernel}", [it.in_hip for it in given]),
        solve=signature(name, language),
        elements=" * ".join([f"size_t({sizes[0]})", *sizes[1:]]),
        launch=_call(f"  {kernel}<<<blocks, THREADS>>>", names),
    )


def _call(head: str, arguments: list[str]) -> str:
    """Broken only between arguments, with room for what ends the line."""
    words = " ".join(it.replace(" ", "\0") + "," for it in arguments).removesuffix(",") + ")"
    first, later = f"{head}(", " " * (len(head) + 1)
    lines = textwrap.fill(words, WIDTH - 2, initial_indent=first, subsequent_indent=later)
    return lines.replace("\0", " ")
