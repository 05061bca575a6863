"""Where a model's time goes: its operators, their kernels, the gaps between, and the bounds."""

from __future__ import annotations

import bisect
import collections
import functools
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import nn
from torch.autograd import profiler

from lanewise.measure import peaks as known_peaks
from lanewise.measure.timer import time_together
from lanewise.measure.tracing import Activity, busy_us, trace
from lanewise.models.operands import Operand, found_in
from lanewise.models.recording import Step, recording
from lanewise.models.tensors import type_name
from lanewise.models.timing import end_to_end_clock
from lanewise.models.workloads import Workload
from lanewise.results.models import Operator, Profile
from lanewise.results.peaks import Peaks
from lanewise.targets import load_target

MARK = "lanewise step "
ROUNDS = 15
MOST_OPERANDS = 4


def bounds_profile(model: nn.Module, steps: Sequence[Step], chip: str) -> Profile:
    """With no GPU: what each operator needs at the least, on that chip."""
    target = load_target(chip)
    peaks = known_peaks.modelled_peaks(target)
    operators = [_operator(calls, model, peaks) for calls in _by_case(steps).values()]
    return Profile(_ranked(operators), peaks, len(steps), launch_us=target.launch_us)


def measured_profile(workload: Workload) -> Profile:
    """The wall time is of plain runs. Kernels are timed in another, under the GPU's tracer."""
    peaks, own = known_peaks.measured_peaks(workload.device.index), workload.fresh()
    work = functools.partial(own.profiled, own.model)
    (wall,) = time_together([work], end_to_end_clock(workload), ROUNDS)
    steps, launched = _traced(own)
    by_case: dict[str, list[Activity]] = collections.defaultdict(list)
    strays: dict[str, list[Activity]] = collections.defaultdict(list)
    for index, activity in launched:
        is_marked = index is not None and index < len(steps)
        (by_case[steps[index or 0].case] if is_marked else strays[activity.name]).append(activity)
    operators = [
        _measured(_operator(calls, own.model, peaks), by_case[case])
        for case, calls in _by_case(steps).items()
        if case in by_case or not launched
    ]
    operators += [
        _measured(Operator(kernel_name(name), "", len(each)), each) for name, each in strays.items()
    ]
    activities = sorted(it for _, it in launched)
    busy = busy_us(activities) if activities else None
    return Profile(_ranked(operators), peaks, len(activities or steps), wall.median_us, busy)


def count_launches(workload: Workload, model: nn.Module) -> int | None:
    own = workload.fresh()
    return len(trace(functools.partial(own.profiled, model))) or None


def kernel_name(symbol: str) -> str:
    """Without its result, namespaces, template arguments and parameters."""
    name = symbol.removeprefix("void ").replace("(anonymous namespace)::", "")
    name = re.sub(r"^cutlass\w*::\w+<", "", name)  # its kernels differ only in their arguments
    return re.split(r"[<(>]", name)[0].strip().rpartition("::")[2] or symbol


def _by_case(steps: Sequence[Step]) -> dict[str, list[Step]]:
    cases = collections.defaultdict(list)
    for step in steps:
        cases[step.case].append(step)
    return cases


def _operator(calls: Sequence[Step], model: nn.Module, peaks: Peaks) -> Operator:
    step, count = calls[0], len(calls)
    operands: list[Operand] = found_in(step.arguments, Operand) or list(step.results)
    moved, flops = sum(it.bytes_moved for it in calls), step.flops * count
    dtype = type_name(operands[0].dtype) if operands else ""
    path = next(iter(step.modules[-1:]), None)
    return Operator(
        step.name,
        " ".join([_spelled(operands), *_options(step)]),
        count,
        moved or None,
        flops or None,
        peaks.limit(moved, flops, dtype) if moved else None,
        module=path,
        module_class=None if path is None else type(model.get_submodule(path)).__name__,
        where=step.where,
        is_triton=step.operator is None,
        case=step.case,
        shapes=tuple(it.shape for it in operands),
    )


def _spelled(operands: Sequence[Operand]) -> str:
    """A type is named only where it changes."""
    words, dtype = [], None
    for operand in operands[:MOST_OPERANDS]:
        words.append(repr(operand) if operand.dtype != dtype else str(list(operand.shape)))
        dtype = operand.dtype
    return " ".join(it.replace(" ", "") for it in words) + " ..." * (len(operands) > MOST_OPERANDS)


def _options(step: Step) -> list[str]:
    """Those that most often tell two calls on the same shapes apart."""
    numbers = [step.arguments.get(it) for it in ("other", "exponent")]
    words = [f"{it:.3g}" for it in numbers if isinstance(it, int | float)]
    if isinstance(stride := step.arguments.get("stride"), list) and max(stride, default=1) > 1:
        words.append(f"stride {max(stride)}")
    return words + ["causal"] * bool(step.arguments.get("is_causal"))


def _measured(operator: Operator, activities: Sequence[Activity]) -> Operator:
    if not activities:  # the tracer gave nothing
        return operator
    longest_first = sorted(activities, key=lambda it: it.start_ns - it.end_ns)
    kernels = tuple(dict.fromkeys(kernel_name(it.name) for it in longest_first))
    time_us = busy_us(sorted(activities))
    return replace(operator, time_us=time_us, kernels=kernels, launches=len(activities))


def _ranked(operators: Sequence[Operator]) -> tuple[Operator, ...]:
    return tuple(sorted(operators, key=lambda it: -it.weight_us))


def _traced(workload: Workload) -> tuple[list[Step], list[tuple[int | None, Activity]]]:
    """Each kernel, with the index of the step during which the host launched it."""
    with (
        warnings.catch_warnings(action="ignore"),
        profiler.profile(use_device="cuda", use_kineto=True) as session,
    ):
        with recording(workload.model, (), mark=_mark) as seen:
            workload.profiled(workload.model)
        torch.cuda.synchronize()
    events = session.kineto_results.events()
    on_host = [it for it in events if it.device_type().name == "CPU"]
    # A view is marked too, and the next step has its index. It launches nothing.
    marks = sorted(
        (it.start_ns(), it.end_ns(), int(it.name().removeprefix(MARK)))
        for it in on_host
        if it.name().startswith(MARK)
    )
    launched_ns = {
        it.correlation_id(): it.start_ns() for it in on_host if it.name().startswith(("cu", "hip"))
    }

    def step_of(kernel: Any) -> int | None:
        time_ns = launched_ns.get(kernel.correlation_id(), -1)
        at = bisect.bisect_right(marks, time_ns, key=lambda it: it[0]) - 1
        return marks[at][2] if at >= 0 and time_ns <= marks[at][1] else None

    return seen.steps, [
        (step_of(it), Activity(it.start_ns(), it.end_ns(), it.name(), it.device_resource_id()))
        for it in events
        if it.device_type().name == "CUDA" and not it.is_user_annotation()
    ]


def _mark(index: int) -> Any:
    return profiler.record_function(f"{MARK}{index}")
