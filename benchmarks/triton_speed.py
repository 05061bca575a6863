"""The CPU time of a Triton launch on the simulator, beside Triton's own interpreter.

    python benchmarks/triton_speed.py [CHIP]

Neither side counts compiling: each launches once before it is timed. Ours is the whole process's
CPU time around a launch whose output starts unwritten, with the counters and the race check on.
Each timed launch is the first that its observers see, so none is answered from an earlier one.
"""

import json
import os
import statistics
import subprocess
import sys
import time

import torch
import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(out + at, tl.load(x + at, mask=inside) + tl.load(y + at, mask=inside), mask=inside)


@triton.jit
def softmax(x, out, columns, BLOCK: tl.constexpr):
    at = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(x + at, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), mask=inside)


@triton.jit
def matmul(a, b, out, n, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, TILE):
        k = start + tl.arange(0, TILE)
        left, right = tl.load(a + rows * n + k[None, :]), tl.load(b + k[:, None] * n + columns)
        total = tl.dot(left, right, total, input_precision="ieee")
    tl.store(out + rows * n + columns, total)


def launches():
    """By name: what fills an output, and what that should then hold."""
    x, y = torch.randn(1024, 1024), torch.randn(1024, 1024)
    yield "add, 2^20", lambda out: add[(1024,)](x, y, out, 1 << 20, 1024), x + y
    yield "softmax, 1024 x 1024", lambda out: softmax[(1024,)](x, out, 1024, 1024), x.softmax(1)
    for dtype in (torch.float16, torch.float32):
        a, b = torch.randn(256, 256).to(dtype), torch.randn(256, 256).to(dtype)
        yield (
            f"matmul, 256^3 in 16 x 16 tiles, fp{8 * dtype.itemsize}",
            lambda out, a=a, b=b: matmul[(16, 16)](a, b, out, 256, 16),
            a.float() @ b.float(),
        )


def median_seconds(timed, runs):
    times = {}
    for name, launch, expected in launches():
        samples = []
        for _ in range(1 + runs):
            out = torch.empty_like(expected)
            samples.append(timed(launch, out))
            torch.testing.assert_close(out, expected, atol=1e-3, rtol=1e-3)
        times[name] = statistics.median(samples[1:])
    return times


def cpu_seconds(launch, out):
    started = time.process_time()
    launch(out)
    return time.process_time() - started


def ours(chip, thorough):
    from lanewise.devices import storages
    from lanewise.devices.sim import WATCHERS, SimulatedDevice, Watcher
    from lanewise.devices.triton import simulating
    from lanewise.targets import load_target

    def timed(launch, out):
        storages.allocated(out.untyped_storage(), defined=False)
        WATCHERS.set((watcher := Watcher("thorough" if thorough else "default", traces=False),))
        seconds = cpu_seconds(launch, out)
        assert watcher.launches[0].fully_checked and not watcher.findings
        return seconds

    with simulating(SimulatedDevice(load_target(chip))):
        return median_seconds(timed, runs=5)


def main():
    torch.set_num_threads(1)
    if os.environ.get("TRITON_INTERPRET"):
        print(json.dumps(median_seconds(cpu_seconds, runs=3)))
        return
    chip = sys.argv[1] if len(sys.argv) > 1 else "gfx1201"
    default, thorough = ours(chip, thorough=False), ours(chip, thorough=True)
    environment = {**os.environ, "TRITON_INTERPRET": "1"}
    theirs = json.loads(subprocess.check_output([sys.executable, __file__], env=environment))
    print(f"Triton {triton.__version__}, sim:{chip}\n")
    print("| Launch | Interpreter | Lanewise | Ratio | `--thorough` | Ratio |\n|---|" + "--:|" * 5)
    for name, seconds in theirs.items():
        cells = (
            f"{it[name] * 1e3:.0f} ms | {seconds / it[name]:.0f}" for it in (default, thorough)
        )
        print(f"| {name} | {seconds:.1f} s | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
