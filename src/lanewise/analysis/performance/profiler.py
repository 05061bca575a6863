"""Decides which of a program's launches to observe, and predicts the time of every one."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from lanewise.analysis.performance import sampling
from lanewise.analysis.performance.history import History
from lanewise.analysis.performance.model import LaunchModel
from lanewise.analysis.performance.timing import launch_us
from lanewise.results.kernels import LaunchShape
from lanewise.results.profiles import Prediction
from lanewise.results.resources import LaunchResources
from lanewise.simulator.machine import Kernel, Machine
from lanewise.targets.performance import load_speeds

Effort = Literal["quick", "normal", "thorough"]

# A kernel's first launch is always observed. Later ones are paid for from its own account, which is
# kept in events or their equal, so that the same launches are observed on every machine.
OPENING_CREDIT = {"quick": 400_000, "normal": 3_000_000, "thorough": 0}
COST_OF_MODELLING = 30_000
CREDIT_PER_LAUNCH = 100
REMEMBERED_MODELS = 256

_BUDGETS = {"quick": sampling.QUICK, "normal": sampling.NORMAL, "thorough": sampling.THOROUGH}


class _Launches:
    """What is known of one kernel. `models` are by shape and by all arguments but the pointers."""

    def __init__(self, credit: float):
        self.credit = credit
        self.count: Counter[LaunchShape] = Counter()
        self.models: dict[tuple[object, ...], LaunchModel] = {}
        self.by_shape: dict[LaunchShape, LaunchModel] = {}
        self.has_warm_profile: set[LaunchShape] = set()

    def remember(self, key: tuple[object, ...], shape: LaunchShape, model: LaunchModel) -> None:
        self.models[key] = self.by_shape[shape] = model
        if len(self.models) > REMEMBERED_MODELS:
            del self.models[next(iter(self.models))]
        if len(self.by_shape) > REMEMBERED_MODELS:
            del self.by_shape[next(iter(self.by_shape))]


class Profiler:
    """One for a program's life. A kernel's first launch in each shape finds the caches cold."""

    def __init__(self, machine: Machine, effort: Effort):
        self._machine, self._effort = machine, effort
        self._kernels: dict[Kernel, _Launches] = {}
        self._history = History()

    def profile(
        self,
        kernel: Kernel,
        shape: LaunchShape,
        arguments: Sequence[bytes],
        resources: LaunchResources | None,
    ) -> Prediction:
        """Call it before the launch, with the optimised build. It changes no memory."""
        if kernel not in self._kernels:
            self._kernels[kernel] = _Launches(OPENING_CREDIT[self._effort])
            sampling.prepare(kernel)
        started, known = time.process_time(), self._kernels[kernel]
        known.count[shape] += 1
        pairs = zip(kernel.signature.parameters, arguments, strict=True)
        key = (shape, *(bytes(value) for it, value in pairs if it.kind != "pointer"))
        model = known.models.get(key) or known.by_shape.get(shape)
        budget = self._budget(known, shape, is_new=key not in known.models)
        if budget:
            budget = sampling.FOR_TRITON[budget] if kernel.native.plan.is_triton else budget
            model = LaunchModel(self._machine, kernel, shape, arguments, resources, budget)
            known.credit -= model.observed.work + COST_OF_MODELLING if known.models else 0
            known.remember(key, shape, model)
        if model is None:
            time_us = self._from_nearest_shape(known, shape)
            known.credit += CREDIT_PER_LAUNCH + shape.blocks * shape.threads_per_block / 256
            return Prediction(time_us, None, time.process_time() - started)

        known.credit += CREDIT_PER_LAUNCH + model.observed.work / 32
        warmth = self._history.visit(model.footprints(arguments))
        is_first = known.count[shape] == 1
        profile = None
        if budget or shape not in known.has_warm_profile:
            profile = model.profile([] if is_first else warmth)
            known.has_warm_profile.update([] if is_first else [shape])
        time_us = profile.time_us if profile else model.time_us(warmth)
        return Prediction(time_us, profile, time.process_time() - started)

    def flush_caches(self) -> None:
        self._history = History()

    def _budget(self, known: _Launches, shape: LaunchShape, is_new: bool) -> sampling.Budget | None:
        """New shapes have the first claim on the account, and may overdraw it by a little."""
        budget, opening = _BUDGETS[self._effort], OPENING_CREDIT[self._effort]
        if self._effort == "thorough" or not known.models:
            return budget
        if shape not in known.by_shape:
            return (
                budget if known.credit > 0 else sampling.QUICK if known.credit > -opening else None
            )
        # Data can change what the same launch does, so it is looked at again, ever more rarely.
        count = known.count[shape]
        is_due = count <= 4 or (count.bit_count() == 1 and count.bit_length() % 2 == 1)
        return budget if (is_new or is_due) and known.credit > opening / 2 else None

    def _from_nearest_shape(self, known: _Launches, shape: LaunchShape) -> float:
        """Its time beyond the launch's own, in proportion to threads once they fill the chip."""
        target = self._machine.target
        unit = target.multiprocessor
        filling = unit.count * unit.simds * unit.wave_slots_per_simd * target.wave_size

        def load(it: LaunchShape) -> int:
            return it.blocks * it.threads_per_block + filling

        nearest = min(known.by_shape, key=lambda it: abs(load(it) - load(shape)))
        fixed_us = launch_us(target, load_speeds(target.name))
        running_us = known.by_shape[nearest].time_us([]) - fixed_us
        return fixed_us + running_us * load(shape) / load(nearest)
