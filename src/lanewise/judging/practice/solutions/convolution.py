"""Nine matrix products, one for each place in the window, of the weights and a shifted image."""

import torch
import triton
import triton.language as tl

BLOCK_FILTERS = 64  # tune: 16..128
BLOCK_PIXELS = 64  # tune: 32..256
BLOCK_CHANNELS = 16  # tune: 16..64
NUM_WARPS = 4  # tune: 4..16


@triton.jit
def convolve(
    image: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    channels: int,
    filters: int,
    height: int,
    width: int,
    BLOCK_FILTERS: tl.constexpr,
    BLOCK_PIXELS: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
) -> None:
    pixels = height * width
    p = tl.program_id(0) * BLOCK_PIXELS + tl.arange(0, BLOCK_PIXELS)[None, :]
    f = tl.program_id(1) * BLOCK_FILTERS + tl.arange(0, BLOCK_FILTERS)[:, None]
    image += tl.program_id(2).to(tl.int64) * channels * pixels
    out += tl.program_id(2).to(tl.int64) * filters * pixels

    sums = tl.zeros((BLOCK_FILTERS, BLOCK_PIXELS), tl.float32)
    for step in range(9 * tl.cdiv(channels, BLOCK_CHANNELS)):
        c, tap = step // 9 * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS), step % 9
        y, x = p // width + tap // 3 - 1, p % width + tap % 3 - 1
        in_image = (c[:, None] < channels) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        in_weight = (f < filters) & (c[None, :] < channels)
        shifted = tl.load(image + c[:, None] * pixels + y * width + x, mask=in_image, other=0.0)
        taps = tl.load(weight + (f * channels + c[None, :]) * 9 + tap, mask=in_weight, other=0.0)
        sums = tl.dot(taps, shifted, sums, input_precision="ieee")
    tl.store(out + f * pixels + p, sums, mask=(f < filters) & (p < pixels))


def solve(image: torch.Tensor, weight: torch.Tensor, out: torch.Tensor) -> None:
    (batch, filters, height, width), channels = out.shape, image.shape[1]
    grid = triton.cdiv(height * width, BLOCK_PIXELS), triton.cdiv(filters, BLOCK_FILTERS), batch
    sizes = channels, filters, height, width
    blocks = BLOCK_FILTERS, BLOCK_PIXELS, BLOCK_CHANNELS
    convolve[grid](image, weight, out, *sizes, *blocks, num_warps=NUM_WARPS)
