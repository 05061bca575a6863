"""A row softmax in Triton, as one would write it for a GPU. With --bug, its load has no mask.

lanewise run examples/row_softmax.py            # right, and explained
lanewise run examples/row_softmax.py -- --bug   # the line that reads past the tensor
"""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_rows(x_ptr, out_ptr, width, BLOCK: tl.constexpr, MASKED: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * width + columns
    inside = columns < width
    if MASKED:
        x = tl.load(x_ptr + offsets, mask=inside, other=-float("inf"))
    else:
        x = tl.where(inside, tl.load(x_ptr + offsets), -float("inf"))
    weights = tl.exp(x - tl.max(x))
    tl.store(out_ptr + offsets, weights / tl.sum(weights), mask=inside)


def softmax(x):
    rows, width = x.shape
    out = torch.empty_like(x)
    block = triton.next_power_of_2(width)
    softmax_rows[(rows,)](x, out, width, BLOCK=block, MASKED="--bug" not in sys.argv)
    return out


torch.manual_seed(0)
x = torch.randn(2048, 784, device="cuda")
torch.testing.assert_close(softmax(x), torch.softmax(x, dim=1))
print(f"matches torch on {torch.cuda.get_device_name()}")
print(f"do_bench: {triton.testing.do_bench(lambda: softmax(x)) * 1000:.1f} us")
