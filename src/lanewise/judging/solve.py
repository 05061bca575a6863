"""The convention of `solve`: arrays in order, and numbers by name.

The arrays are the inputs, then a model's parameters, then the outputs.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lanewise.compiler.units import Unit
from lanewise.judging.answers import type_name
from lanewise.judging.problems import defaults_of
from lanewise.judging.trials import Trial, counted, tensors_in
from lanewise.results.errors import InputError
from lanewise.results.verdicts import Source

Call = Callable[[Sequence[Tensor]], object]
"""A `solve` that lacks only its outputs."""

_COUNT = re.compile(r"n|size|count|len(gth)?|total|numel|n(um)?_?elem(ent)?s", re.IGNORECASE)
_QUALIFIERS = re.compile(r"\b(const|volatile|__restrict(__)?|std)\b|::|=.*", re.DOTALL)
# Strings, comments, lines that are switched off, and attributes.
_NOT_DECLARING = re.compile(
    r'"(\\.|[^"\\\n])*"|//.*|/\*[\s\S]*?\*/|#\s*if\s+0\b[\s\S]*?#\s*(else|elif|endif)'
    r"|\[\[.*?\]\]|__attribute__\s*\(\(\w+\)\)"
)
_ALIAS = re.compile(r"\busing\s+(\w+)\s*=([^;{}]*\*[^;{}]*);|\btypedef([^;{}]*\*[^;{}]*?)(\w+)\s*;")
_ELEMENTS = {
    "float32": "float",
    "float64": "double",
    "float16": "half __half _Float16",
    "bfloat16": "__hip_bfloat16 hip_bfloat16 __nv_bfloat16 nv_bfloat16 __bf16",
    "int32": "int int32_t",
    "int64": "long int64_t",
}


@dataclass(frozen=True)
class Parameter:
    """`element` is the last word of its type."""

    name: str
    is_array: bool
    element: str = ""

    @property
    def dtype(self) -> str | None:
        return next((name for name, it in _ELEMENTS.items() if self.element in it.split()), None)

    @property
    def is_stream(self) -> bool:
        return self.element.endswith("Stream_t")


def declared_parameters(unit: Unit | Source) -> list[Parameter]:
    text = _NOT_DECLARING.sub(" ", unit.text)
    found = re.search(r"(__global__[^;{}]*?)?\bsolve\s*\(([^()]*)\)[\w\s>-]*\{", text)
    if not found or found[1]:
        raise InputError(
            f"{unit.name} has no host function called solve",
            fix='add one that launches the kernel: extern "C" void solve(inputs, output, sizes)',
        )
    pointers = {it[1] or it[4]: it[2] or it[3] for it in _ALIAS.finditer(text)}
    declared = re.sub(r"\bvoid\s*\*\s*stream\b", "hipStream_t stream", found[2])
    parameters = []
    for spelled in filter(str.strip, declared.split(",")):
        declaration = re.sub(r"\w+(?=\s+\w)", lambda it: pointers.get(it[0], it[0]), spelled)
        words = re.findall(r"[A-Za-z_]\w*", re.sub(r"\[.*", "", _QUALIFIERS.sub(" ", declaration)))
        is_array = "*" in declaration or "[" in declaration
        element, name = [*words, "", ""][:2] if len(words) < 2 else words[-2:]
        parameters.append(Parameter(name, is_array, element))
    return parameters


def arrays_to_read(trial: Trial) -> list[Tensor]:
    inputs = [it for at, it in enumerate(tensors_in(trial.inputs)) if at not in trial.buffers]
    return [it.contiguous() for it in (*inputs, *trial.parameters)]


def with_new_outputs(call: Call, trial: Trial, memory: torch.device) -> Callable[[], object]:
    """Each run allocates its outputs, as PyTorch's operators do."""
    kinds = [(it.shape, getattr(torch, it.dtype)) for it in trial.outputs]

    def work() -> object:
        outputs = [torch.empty(shape, dtype=dtype, device=memory) for shape, dtype in kinds]
        call(outputs)
        return outputs

    return work


def check_arrays(file: str, parameters: Sequence[Parameter], trial: Trial) -> None:
    given = [type_name(it.dtype) for it in arrays_to_read(trial)]
    dtypes = [*given, *(it.dtype for it in trial.outputs)]
    arrays = [it for it in parameters if it.is_array]
    if len(arrays) != len(dtypes):
        wanted = [counted(len(given) - len(trial.parameters), "input")]
        wanted += [counted(len(trial.parameters), "weight")] * bool(trial.parameters)
        raise InputError(
            f"solve in {file} takes {counted(len(arrays), 'array')}, and the problem has "
            f"{', '.join(wanted)} and {counted(len(trial.outputs), 'output')}",
            fix="take them in that order",
        )
    for array, dtype in zip(arrays, dtypes, strict=True):
        if array.dtype not in (None, dtype):
            raise WrongTypeError(f"solve takes {array.name} as {array.dtype}, and it is {dtype}")


class WrongTypeError(InputError):
    """The candidate is for another type than this case's."""


def numbers_for(file: str, names: Sequence[str], trial: Trial) -> list[int | float]:
    """Names that the problem lacks get its remaining sizes in order, if there are just so many."""
    options = defaults_of(trial.reference) | trial.keywords if trial.takes_options else {}
    known = {**trial.sizes, **{k: it for k, it in options.items() if isinstance(it, int | float)}}
    spellings = {name.lower(): name for name in known}
    if len(names) == 1 and names[0] not in known and _COUNT.fullmatch(names[0]):  # noqa: SIM102
        if len(trial.sizes) != 1 or names[0].lower() not in spellings:
            return [tensors_in(trial.inputs)[0].numel()]
    matched = [name if name in known else spellings.get(name.lower()) for name in names]
    spare = [name for name in trial.sizes if name not in matched]
    if None in matched and matched.count(None) != len(spare):
        raise InputError(
            f"solve in {file} takes {names[matched.index(None)]!r}, which the problem lacks",
            fix=f"name its numbers after the problem's: {', '.join(known) or 'it has none'}",
        )
    return [known[name or spare.pop(0)] for name in matched]
