"""How far the timer can be trusted, on this GPU. It needs PyTorch and Triton.

    python benchmarks/timer_accuracy.py [verdicts] [profiler]

`verdicts` compares kernels with themselves, and with themselves given 3% more work, 100 times
each. `profiler` sets device times from 2 us to 10 ms beside those of the vendor's tracer.
"""

import statistics
import sys
from collections import Counter

import torch
import triton
import triton.language as tl

from lanewise.measure.clocks import GpuClock
from lanewise.measure.timer import Counts, compare, time_together
from lanewise.measure.tracing import trace

COMPARISONS = 100
BLOCK = 1024


@triton.jit(do_not_specialize=["blocks"])
def streaming(x, out, blocks, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at) * 2)


@triton.jit(do_not_specialize=["steps"])
def arithmetic(x, out, steps, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at)
    for _ in range(steps):
        value = value * 0.999 + 0.5
    tl.store(out + at, value)


def stream(blocks):
    """Each has arrays of its own, as two candidates would."""
    x = torch.randn(blocks * BLOCK, device="cuda")
    out = torch.empty_like(x)
    return lambda: streaming[(blocks,)](x, out, blocks, BLOCK)


def compute(steps):
    blocks = 4 * torch.cuda.get_device_properties(0).multi_processor_count
    x = torch.randn(blocks * BLOCK, device="cuda")
    out = torch.empty_like(x)
    return lambda: arithmetic[(blocks,)](x, out, steps, BLOCK)


def verdicts(kernels=((compute, 400), (compute, 2000), (stream, 8000), (stream, 64_000))):
    clock = GpuClock(0)
    for make, size in kernels:
        (timing,) = time_together([make(size)], clock, rounds=10)
        for label, other in [("itself", size), ("3% more", size * 103 // 100)]:
            found = [compare(make(size), make(other), clock, Counts()) for _ in range(COMPARISONS)]
            print(
                f"{make.__name__:8} {timing.median_us:6.1f} us against {label:8}",
                f"speed-up {statistics.median(it.speedup for it in found):.4f}",
                f"pairs {statistics.fmean(it.pairs for it in found):5.1f}",
                dict(Counter(it.speed for it in found)),
                flush=True,
            )


def profiler():
    sizes = {
        stream: [1, 256, 2048, 16_000, 128_000, 1_000_000, 3_700_000],
        compute: [1, 100, 500, 5000, 50_000, 550_000],
    }
    for cold in (True, False):
        clock = GpuClock(0, cold=cold)
        print(f"{clock.method.cache} caches; events add {clock.method.overhead_us:.2f} us")
        works = [(make.__name__, make(size)) for make in sizes for size in sizes[make]]
        # All before the tracer first starts, since it may slow what follows.
        timings = [time_together([work], clock, rounds=20)[0] for _, work in works]
        for (name, work), timing in zip(works, timings, strict=True):
            traced_us = traced(work, clock, timing.samples)
            error_us = timing.median_us - traced_us
            within = abs(error_us) <= max(1.5, 0.05 * traced_us)
            print(
                f"  {name:8} timer {timing.median_us:9.2f}  tracer {traced_us:9.2f}",
                f" {error_us:+7.2f} us {error_us / traced_us:+7.1%}  {'ok' if within else 'MISS'}",
                flush=True,
            )


def traced(work, clock, samples):
    """The tracer's own record of the kernel, launched just as the timer launches it."""
    activities = trace(lambda: clock.read([work] * samples))
    ours = [it for it in activities if it.name.startswith(("streaming", "arithmetic"))]
    timed = ours if clock.method.cache == "cold" else ours[1::2]
    return statistics.median((it.end_ns - it.start_ns) / 1000 for it in timed)


if __name__ == "__main__":
    print(torch.cuda.get_device_name(0), "torch", torch.__version__)
    for part in (verdicts, profiler):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
