// Let the copy engine load the tiles, and wgmma read them straight from LDS.
// Before: every operand passes through registers twice, on its way into LDS and out again.
// Now:    one thread asks for a tile, and four warps multiply 64 rows of it with one instruction.
// Watch:  nothing overlaps within a block, so only the other blocks keep the tensor cores busy.
// Needs: hopper
// Types: float16, bfloat16

#include "boxes.h"

constexpr int BLOCK_M = 128;
constexpr int BLOCK_N = 128;
constexpr int STAGES = 1;
constexpr int THREADS = 256;

template <class T>
__global__ void __launch_bounds__(THREADS, 1)
    matmul(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, T* out,
           Sizes sizes) {
  extern __shared__ __align__(1024) char lds[];
  auto& stage = *reinterpret_cast<Stage<BLOCK_M, BLOCK_N>*>(lds);
  auto& full = *reinterpret_cast<Barrier*>(&stage + 1);
  if (threadIdx.x == 0) full.init(1), publish_barriers();

  const int row = blockIdx.y * BLOCK_M, column = blockIdx.x * BLOCK_N;
  float sums[BLOCK_N / 2];
  for (int k = 0; k < sizes.k; k += BLOCK_K) {
    __syncthreads();  // the other group may still be reading the last step's tiles
    if (threadIdx.x == 0) stage.load(a, b, full, row, column, k);
    full.wait(k / BLOCK_K % 2);
    stage.multiply<T>(sums, warp_in_block() / 4, k > 0);
    wgmma_wait<0>(sums);
  }
  store_tile(sums, out, row, column, sizes);
}
