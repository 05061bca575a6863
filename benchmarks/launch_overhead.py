"""The host's time for one launch from Python, beside torch's own in the same run. Needs a GPU."""

import statistics
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F

import lanewise as lw

LAUNCHES, ROUNDS = 300, 31
SOURCE = """
__global__ void add(const float* a, const float* b, float* c, int n) {
    if (threadIdx.x < n) c[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
}
"""


def host_us(*launches: Callable[[], object]) -> list[float]:
    """The kernels are short and a round is too, so the queue never fills and holds the host back.

    The launches take turns, because a shared host's speed drifts.
    """
    rounds: list[list[float]] = [[] for _ in launches]
    for _ in range(ROUNDS):
        for launch, times_us in zip(launches, rounds, strict=True):
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(LAUNCHES):
                launch()
            times_us.append((time.perf_counter() - start) / LAUNCHES * 1e6)
    return [statistics.median(times_us) for times_us in rounds]


def main() -> None:
    module = lw.compile(SOURCE)
    a, b, c = torch.rand(3, 256, device="cuda")
    module.add[1, 256](a, b, c, 256)
    assert torch.equal(c, a + b)
    m = torch.rand(128, 128, device="cuda", dtype=torch.bfloat16)
    q = m.view(1, 2, 128, 64)
    pairs = {
        "module.add": (lambda: module.add[1, 256](a, b, c, 256), lambda: torch.add(a, b, out=c)),
        "lw.ops.add": (lambda: lw.ops.add(a, b), lambda: a + b),
        "lw.ops.sum": (lambda: lw.ops.sum(a), lambda: a.sum()),
        "lw.ops.softmax": (lambda: lw.ops.softmax(a), lambda: a.softmax(-1)),
        "lw.ops.rms_norm": (lambda: lw.ops.rms_norm(a, b), lambda: F.rms_norm(a, (256,), b, 1e-6)),
        "lw.ops.matmul": (lambda: lw.ops.matmul(m, m), lambda: m @ m),
        "lw.ops.attention": (
            lambda: lw.ops.attention(q, q, q),
            lambda: F.scaled_dot_product_attention(q, q, q),
        ),
    }
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, measured")
    for name, pair in pairs.items():
        ours, theirs = host_us(*pair)
        print(f"{name} {ours:.1f} us, torch {theirs:.1f} us, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
