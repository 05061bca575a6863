"""The layer's norm as it is written, and as one kernel."""

import torch
from layer import TOKENS, WIDTH, RMSNorm

import lanewise as lw

norm, x = RMSNorm().cuda(), torch.randn(TOKENS, WIDTH, device="cuda")


def timed(name, work):
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    work()  # to warm up
    start.record()
    result = work()
    stop.record()
    stop.synchronize()
    print(f"{name}: {1000 * start.elapsed_time(stop):.1f} us")
    return result


with torch.no_grad():
    as_written = timed("six kernels", lambda: norm(x))
    fused = timed("one kernel", lambda: lw.ops.rms_norm(x, norm.weight, norm.eps))
torch.testing.assert_close(fused, as_written)
