"""One job in both languages: each row of a matrix, divided by its sum.

lanewise run --html twins.html examples/twins.py
"""

import torch
import triton
import triton.language as tl

import lanewise as lw

HIP = """
__global__ void normalise_hip(const float* x, float* out, int columns) {
  __shared__ float total;
  x += blockIdx.x * columns, out += blockIdx.x * columns;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) sum += x[i];
  for (int step = warpSize / 2; step; step /= 2) sum += __shfl_down(sum, step);
  if (threadIdx.x % warpSize == 0) atomicAdd(&total, sum);
  __syncthreads();
  for (int i = threadIdx.x; i < columns; i += blockDim.x) out[i] = x[i] / total;
}
"""


@triton.jit
def normalise_triton(x, out, columns, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * columns + tl.arange(0, BLOCK_SIZE)
    inside = tl.arange(0, BLOCK_SIZE) < columns
    row = tl.load(x + offsets, mask=inside, other=0.0)
    tl.store(out + offsets, row / tl.sum(row), mask=inside)


rows, columns = 2048, 1024
x = torch.rand(rows, columns, device="cuda")
by_hip, by_triton = torch.empty_like(x), torch.empty_like(x)
lw.compile(HIP).normalise_hip[rows, 128](x, by_hip, columns)
normalise_triton[(rows,)](x, by_triton, columns, BLOCK_SIZE=1024, num_warps=4)
torch.testing.assert_close(by_hip, by_triton)
print("both agree")
