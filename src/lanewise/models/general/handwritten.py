"""Modules that spell out RMSNorm or GELU in several operators, known by what they compute."""

from __future__ import annotations

import collections
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

import lanewise.ops as ops
from lanewise.models.agreement import agree, wider_type
from lanewise.models.changes import Calls, Change, NotApplicable, Settings
from lanewise.models.copies import sharing_copy, widened, wider_view
from lanewise.models.operands import Operand
from lanewise.models.recording import Step, recording, recording_of
from lanewise.models.tensors import describe, held_tensors
from lanewise.models.workloads import Workload
from lanewise.results.models import Agreement, Operator

Formula = Callable[[Tensor, Tensor | None], Tensor]
"""Of the input and the module's weight."""

TYPES = (torch.float32, torch.float16, torch.bfloat16)
PROBE_SCALES = (1e-4, 1e-2, 1.0, 30.0)  # the least of them shows an epsilon
ANY_WIDTH, MOST_DIMENSIONS = 48, 8


class Handwritten(Change):
    """Its settings give each of the `modules` the number of dimensions of its input.

    Each is probed again when the change is applied, since a plan cannot know its code or its eps.
    """

    what: ClassVar[str]
    made_of: ClassVar[frozenset[str]]  # and nothing that could act only on rare values

    @abstractmethod
    def formulas(self, steps: Sequence[Step]) -> list[tuple[Formula, Formula]]:
        """What those steps might compute: each in torch's operators, and as it is to be run."""

    def propose(self, workload: Workload, model: nn.Module) -> Sequence[Settings]:
        inputs = self._inputs(workload, model)
        if not inputs:
            raise NotApplicable(f"no module spells out {self.what}")
        return [{"modules": {path: len(it.shape) for path, it in inputs.items()}}]

    def apply(self, model: nn.Module, settings: Settings, calls: Calls) -> None:
        modules, paths = dict(model.named_modules()), settings.get("modules")
        for path, ndim in paths.items() if isinstance(paths, dict) else ():
            is_sound = path in modules and ndim in range(1, MOST_DIMENSIONS + 1)
            if not is_sound or not (formula := self._recognise(modules[path], ndim)):
                raise NotApplicable(f"{path or 'the model'} does not compute {self.what}")
            modules[path].forward = _forward(modules[path], formula, ndim, calls)

    def check_parts(self, workload: Workload, settings: Settings) -> Sequence[Agreement]:
        path, given = next(iter(self._inputs(workload, workload.model).items()))
        module = workload.model.get_submodule(path)
        changed, dtype = sharing_copy(module), wider_type(given.dtype)
        self.apply(changed, {"modules": {"": len(given.shape)}}, Calls())
        shape = [*(min(it, 4) for it in given.shape[:-1]), given.shape[-1]]
        x = given.resized(shape).draw(workload.device)
        exact = wider_view(module, dtype).forward(widened(x, dtype))
        return [agree(f"{path}({describe(x)})", changed.forward(x), module.forward(x), exact)]

    def covers(self, operator: Operator, settings: Settings) -> bool:
        return operator.module in settings["modules"]

    def _inputs(self, workload: Workload, model: nn.Module) -> dict[str, Operand]:
        """By the path of each module that computes it."""
        by_module = collections.defaultdict(list)
        for step in recording_of(workload, model).steps:
            by_module[step.modules[-1:]].append(step)
        inputs = {}
        for (path,), steps in ((key, it) for key, it in by_module.items() if key):
            if all(it.operator and it.name in self.made_of for it in steps):
                given = replace(steps[0].results[0], dtype=steps[-1].results[0].dtype)
                if given.shape and self._recognise(model.get_submodule(path), len(given.shape)):
                    inputs[path] = given
        return inputs

    def _recognise(self, module: nn.Module, ndim: int) -> Formula | None:
        """With a weight of its own drawing, since ones or zeros would hide what is done with it."""
        held = held_tensors(module)
        if list(module.children()) or len(held) > 1 or any(it.ndim != 1 for it in held):
            return None
        generator = torch.Generator().manual_seed(0)
        weight = 0.5 + torch.rand(len(held[0]), generator=generator) if held else None
        probed = sharing_copy(module, lambda it: it if weight is None else weight)
        shape = [*[2] * (ndim - 1), ANY_WIDTH if weight is None else len(weight)]
        inputs = [scale * torch.randn(shape, generator=generator) for scale in PROBE_SCALES]
        try:
            with torch.no_grad(), recording(probed, inputs) as seen:
                outputs = [probed.forward(x) for x in inputs]
        except Exception:  # it takes other arguments, so it is something else
            return None
        if seen.hazards or not {it.name for it in seen.steps} <= self.made_of:
            return None
        for reference, formula in self.formulas(seen.steps):
            if all(map(_is_close, outputs, (reference(x, weight) for x in inputs))):
                return formula
        return None


class HandwrittenRmsNorm(Handwritten):
    name = "handwritten_rms_norm"
    summary = "lw.ops.rms_norm for modules that spell out RMSNorm"
    what = "RMSNorm"
    made_of = frozenset("_to_copy pow mul div mean sum add rsqrt sqrt reciprocal".split())

    def formulas(self, steps: Sequence[Step]) -> list[tuple[Formula, Formula]]:
        def variant(eps: float, is_about_one: bool) -> tuple[Formula, Formula]:
            def scale(weight: Tensor | None) -> Tensor | None:
                return 1 + weight if is_about_one and weight is not None else weight  # as Gemma's

            return (
                lambda x, weight: functional.rms_norm(x, x.shape[-1:], scale(weight), eps),
                lambda x, weight: ops.rms_norm(x, scale(weight), eps),
            )

        added = {it.arguments["other"] for it in steps if it.name == "add"}
        numbers = [it for it in added if isinstance(it, float)]
        return [variant(eps, is_about_one) for eps in numbers for is_about_one in (False, True)]


class HandwrittenGelu(Handwritten):
    name = "handwritten_gelu"
    summary = "one kernel for modules that spell out GELU"
    what = "GELU"
    made_of = frozenset("pow mul div add tanh erf".split())

    def formulas(self, steps: Sequence[Step]) -> list[tuple[Formula, Formula]]:
        kind = "tanh" if any(it.name == "tanh" for it in steps) else "none"

        def gelu(x: Tensor, _weight: Tensor | None) -> Tensor:
            return functional.gelu(x, approximate=kind)

        return [(gelu, gelu)]


def _is_close(got: Any, wanted: Tensor) -> bool:
    if not isinstance(got, Tensor) or describe(got) != describe(wanted):
        return False
    return torch.allclose(got, wanted, rtol=1e-5, atol=1e-5 * float(wanted.abs().max()))


def _forward(module: nn.Module, formula: Formula, ndim: int, calls: Calls) -> Callable[..., Any]:
    original, weight = module.forward, next(iter(held_tensors(module)), None)

    def forward(*args: Any, **kwargs: Any) -> Any:
        x = args[0] if len(args) == 1 and not kwargs else None
        if type(x) is not Tensor or x.is_nested or x.ndim != ndim or x.dtype not in TYPES:
            return original(*args, **kwargs)
        if weight is not None and (weight.dtype, len(weight)) != (x.dtype, x.shape[-1]):
            return original(x)
        calls.count += 1
        return formula(x, weight)

    return forward
