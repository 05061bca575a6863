"""The change itself: a module's `forward` becomes a program, or else its submodules' do."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes

from lanewise.models.changes import Calls, Change, NotApplicable, Settings
from lanewise.models.conv.fusion import fuse
from lanewise.models.conv.launches import allows_tf32, tiling_for
from lanewise.models.conv.layers import Layer
from lanewise.models.conv.program import Program
from lanewise.models.conv.tracing import Untraceable, trace
from lanewise.models.copies import is_sealed, sharing_copy
from lanewise.models.tensors import PLAIN, first_places, leaves, state_of
from lanewise.models.workloads import Workload
from lanewise.operators.chips import chip_of
from lanewise.operators.hip import PACK_BYTES
from lanewise.operators.operands import device_of
from lanewise.results.models import Operator

MOST_PROGRAMS = 16  # of one module, whose inputs may have a new shape at every call
HEAVY_FLOPS = 2 * 10**9  # from about here on, the library's larger kernels may win
MOST_SIMULATED_FLOPS = 10**11
# Gathering suits a first layer, or a light one. A window's rows and columns each take a bit of 31.
MOST_GATHERED_DEPTH, MOST_GATHERED_FLOPS, MOST_GATHERED_LINES = 256, 2 * 10**8, 31
MOST_PATCH_RATIO = 12  # past it a dilated window's patch is mostly gaps
_ABSORBED = frozenset(
    "add avg_pool2d batch_norm cat conv2d convolution gelu hardsigmoid hardswish hardtanh "
    "leaky_relu max_pool2d mish mul relu relu6 sigmoid silu upsample_nearest2d".split()
)


@dataclass(frozen=True)
class Choices:
    """A convolution of `library_flops` or more stays the library's, with our epilogue after it."""

    branches: bool = False
    library_flops: int | None = None

    @classmethod
    def of(cls, settings: Settings) -> Choices:
        branches, flops = settings.get("branches"), settings.get("library_flops")
        if not isinstance(branches, bool) or not isinstance(flops, int | None):
            raise NotApplicable("its settings are not a flag and a number")
        return cls(branches, flops)

    def takes(self, layer: Layer, gpu: int) -> bool:
        if self.library_flops is not None and layer.flops >= self.library_flops:
            return False
        if layer.gathers:
            is_deep = layer.channels * layer.taps > MOST_GATHERED_DEPTH
            is_slow = is_deep and layer.flops > MOST_GATHERED_FLOPS
            if is_slow or layer.y.window + layer.x.window > MOST_GATHERED_LINES:
                return False
        tiling = tiling_for(layer, gpu)
        return tiling is not None and tiling.patch_pixels <= MOST_PATCH_RATIO * tiling.block_m


class Convolutions(Change):
    name = "convolutions"
    summary = "channels-last convolutions, with batch norm, activation, residual and cat fused"

    def propose(self, workload: Workload, model: nn.Module) -> Sequence[Settings]:
        checked = workload.small() if workload.is_simulated else workload
        programs = survey(checked)
        flops = [step.layer.flops for it in programs for step in it.layers.values()]
        if workload.is_simulated:
            if sum(flops) > MOST_SIMULATED_FLOPS:
                raise NotApplicable(f"{sum(flops) / 1e9:,.0f} GFLOP are too many to simulate")
            return [asdict(Choices())]
        has_branches = any(it.has_branches for it in programs)
        ways = [Choices(has_branches), Choices()]
        if max(flops) >= HEAVY_FLOPS:
            ways.append(Choices(has_branches, HEAVY_FLOPS))
        if "hopper" not in chip_of(device_of(workload.device.index, None)).features:
            ways.append(Choices(library_flops=0))  # ours were tuned on no other chip
        return [asdict(it) for it in dict.fromkeys(ways)]

    def apply(self, model: nn.Module, settings: Settings, calls: Calls) -> None:
        _install(model, Choices.of(settings), calls, lambda program, inputs, _: program(inputs))

    def covers(self, operator: Operator, settings: Settings) -> bool:
        return operator.name.removesuffix("_") in _ABSORBED


def survey(workload: Workload) -> list[Program]:
    """The programs that one call would run, none of which is run. Raises NotApplicable for none."""
    programs, calls, copy = list[Program](), Calls(), sharing_copy(workload.model)

    def note(program: Program, _: Sequence[Tensor], original: Callable[[], Any]) -> Any:
        programs.append(program)
        return original()

    _install(copy, Choices(branches=True), calls, note)
    workload.fresh().run(copy)
    if not programs:
        raise NotApplicable(calls.obstacle or "it runs no convolution that our kernels suit")
    return programs


def has_filters(module: nn.Module) -> bool:
    return any(it.ndim == 4 for it in state_of(module).values())


Run = Callable[[Program, Sequence[Tensor], Callable[[], Any]], Any]
"""Is given a program, its inputs, and a call of the original instead."""


def _install(model: nn.Module, choices: Choices, calls: Calls, run: Run) -> None:
    if not has_filters(model):
        raise NotApplicable("it has no two-dimensional convolution")
    if is_sealed(model):
        raise NotApplicable("TorchScript cannot be traced again")
    pairs = list(zip(model.modules(), sharing_copy(model).modules(), strict=True))
    for module, original in pairs:
        if not is_sealed(module) and has_filters(module):
            module.forward = _Fused(module.forward, original, choices, calls, run)


class _Fused:
    """Traces at the first call with each kind of input. Where that fails, the module's own Python
    runs, and reaches submodules that each try for themselves."""

    def __init__(
        self, own: Callable[..., Any], original: nn.Module, choices: Choices, calls: Calls, run: Run
    ):
        self.__wrapped__ = own
        self._original, self._choices, self._calls, self._run = original, choices, calls, run
        self._programs: dict[Hashable, Program | None] = {}
        self._lock = threading.Lock()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = list(leaves((args, kwargs)))
        inputs = [leaf for _, leaf in given if isinstance(leaf, Tensor)]
        key = allows_tf32(), first_places(inputs), *((path, _kind(leaf)) for path, leaf in given)
        with self._lock:
            if key not in self._programs and self._may_trace(inputs):
                self._programs[key] = self._program(args, kwargs)
        if not (program := self._programs.get(key)):
            return self.__wrapped__(*args, **kwargs)
        self._calls.count += len(program.layers) + len(program.formulas)
        return self._run(program, inputs, lambda: self._original.forward(*args, **kwargs))

    def _may_trace(self, inputs: Sequence[Tensor]) -> bool:
        if not inputs or len(self._programs) >= MOST_PROGRAMS:
            return False
        return not (inputs[0].is_cuda and torch.cuda.is_current_stream_capturing())

    def _program(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Program | None:
        try:
            with _disable_current_modes():
                _require_plain(args, kwargs)
                traced = trace(self._original, args, kwargs)
                if not fuse(traced.graph, self._choices.takes):
                    return None
                return Program(traced, self._choices.branches)
        except Untraceable as obstacle:
            told = f"{type(self._original).__name__} cannot be traced whole: {obstacle}"
            self._calls.obstacle = self._calls.obstacle or told
            return None


def _kind(leaf: Any) -> Hashable:
    if not _is_dense(leaf):
        return repr(leaf) if isinstance(leaf, PLAIN) else str(type(leaf))
    return leaf.shape, leaf.stride(), leaf.dtype, leaf.device, leaf.data_ptr() % PACK_BYTES


def _is_dense(leaf: Any) -> bool:
    if type(leaf) not in (Tensor, nn.Parameter) or leaf.layout != torch.strided:
        return False
    is_odd = leaf.is_nested or leaf.is_quantized or leaf.is_neg() or leaf.is_conj()
    return not is_odd and not leaf.data_ptr() % leaf.element_size()


def _require_plain(args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    for _, leaf in leaves((args, kwargs)):
        if not _is_dense(leaf) and not isinstance(leaf, (*PLAIN, list, tuple, dict)):
            raise Untraceable(f"it is given a {type(leaf).__name__}, which a graph cannot hold")
