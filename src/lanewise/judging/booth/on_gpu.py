"""The witness on a GPU, which reads the vendor's tracer."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from lanewise.judging.answers import poison
from lanewise.judging.booth.witness import UNJOINED, Delegation, Witness
from lanewise.judging.places import GpuPlace
from lanewise.judging.processes.channel import FailedError
from lanewise.judging.processes.orders import Called
from lanewise.measure.clocks import spin
from lanewise.measure.tracing import MARK, Activity, TraceClock, busy_us, trace_calls
from lanewise.results.verdicts import KernelReport

UNSEEN = "This GPU's tracer does not work, so it is not known which kernels were launched."
_TO_HOST = re.compile(r"DtoH|DeviceToHost")
_NO_KERNEL = re.compile(rf"{MARK}|Mem(cpy|set)|Copy\w+To|FillBuffer|__amd_rocclr")
# What a graph's replay or C++ code launches has no operator to tell whose it is.
_LIBRARYS = re.compile(
    r"\bat::|^triton_(poi|red|per|tem)_|cublas|cudnn|nvjet|xmma|^Cijk_|^MIOpen|softmax_warp_forward"
    r"|^(ampere|turing|volta|sm\d+)_\w*gemm|cutlass_\d+_|pytorch_flash::|fmha_cutlass"
)


class GpuWitness(Witness):
    """`streams_are_joined` if the candidate's are of the kind that the default stream waits for."""

    place: GpuPlace

    def __init__(self, index: int, streams_are_joined: bool):
        self.place, self._streams_are_joined = GpuPlace(index, "device", True), streams_are_joined
        self._pinned_bytes = _pinning()

    @functools.cached_property
    def trace_clock(self) -> TraceClock:
        return TraceClock(self.place.gpu)

    def watch(self, call: Callable[[], object]) -> Called:
        delegation = Delegation(_poison_new)

        def marked() -> None:
            with delegation:
                call()
            spin(0)

        torch.cuda.synchronize()
        activities, waits_ns = trace_calls(marked)
        delegation.require_full_precision()
        self.require_cold_caches()
        marks = [it for it in activities if MARK in it.name]
        if not marks:
            return Called(work=delegation.work, notes=(UNSEEN,))
        end = max(marks, key=lambda it: it.launched_ns or it.start_ns)
        kernels = [it for it in activities if not _NO_KERNEL.search(it.name)]
        kernels = [it for it in kernels if not (it.operator or "").startswith("aten::")]
        own = [it for it in kernels if not _LIBRARYS.search(it.name)]
        if len(own) < len(kernels):
            delegation.work["a library's kernel"] = len(kernels) - len(own)
        aside = [it for it in activities if it.stream != end.stream and not it.is_in_graph]
        last_ns = max((it.launched_ns or 0 for it in aside if it in own), default=0)
        is_joined = any(last_ns < it < (end.launched_ns or it + 1) for it in waits_ns)
        if last_ns and not is_joined and not self._streams_are_joined:
            raise FailedError("rule", UNJOINED)
        return Called(kernels=_reports(own), work=delegation.work, needs_trace=bool(aside))

    def traced_us(self, call: Callable[[], object]) -> float:
        """The GPU's busy time, and its waits while the host works on what it was sent."""
        (activities,) = self.trace_clock.activities([call])
        self.require_cold_caches()
        pairs = itertools.pairwise(activities)
        waits_ns = (b.start_ns - a.end_ns for a, b in pairs if _TO_HOST.search(a.name))
        return busy_us(activities) + sum(max(0, it) for it in waits_ns) / 1000

    def require_cold_caches(self) -> None:
        if self._pinned_bytes():
            raise FailedError("rule", "it set aside part of L2, where data would outlast the flush")


def _pinning() -> Callable[[], int]:
    """Sets aside none of NVIDIA's L2 for lines that persist, and tells how much is so later."""
    if not torch.version.hip:
        with contextlib.suppress(ImportError):
            from cuda.bindings import driver

            limit = driver.CUlimit.CU_LIMIT_PERSISTING_L2_CACHE_SIZE
            driver.cuCtxSetLimit(limit, 0)
            least = driver.cuCtxGetLimit(limit)[1] or 0
            return lambda: max(0, (driver.cuCtxGetLimit(limit)[1] or 0) - least)
    return int


def _poison_new(name: str, output: Any) -> None:
    is_new = "empty" in name and isinstance(output, torch.Tensor) and output.is_cuda
    if is_new and not torch.cuda.is_current_stream_capturing():
        poison(output)


def _reports(launches: Sequence[Activity]) -> tuple[KernelReport, ...]:
    by_name: dict[str, list[float]] = {}
    for it in launches:
        plain = it.name.replace("(anonymous namespace)::", "").removeprefix("void ")
        by_name.setdefault(re.split("[(<]", plain)[0], []).append((it.end_ns - it.start_ns) / 1000)
    return tuple(KernelReport(name, len(it), sum(it) / len(it)) for name, it in by_name.items())
