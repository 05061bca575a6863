// A block turns a tile in LDS, so that its loads and its stores both run along rows.
#include <hip/hip_runtime.h>

#define TILE 64  // tune: 32, 64
#define BLOCK_ROWS 8  // tune: 2..16

__global__ void transpose(const float* x, float* out, int rows, int columns) {
  __shared__ float tile_lds[TILE][TILE + 1];  // the padding spreads a column over all the banks
  const int top = blockIdx.x * TILE, left = blockIdx.y * TILE, lane = threadIdx.x;
#pragma unroll
  for (int step = 0; step < TILE; step += BLOCK_ROWS) {
    const int r = step + threadIdx.y;
    if (top + r < rows && left + lane < columns)
      tile_lds[r][lane] = x[size_t(top + r) * columns + left + lane];
  }
  __syncthreads();  // each thread stores what others loaded
#pragma unroll
  for (int step = 0; step < TILE; step += BLOCK_ROWS) {
    const int c = step + threadIdx.y;
    if (left + c < columns && top + lane < rows)
      out[size_t(left + c) * rows + top + lane] = tile_lds[lane][c];
  }
}

extern "C" void solve(const float* x, float* out, int rows, int columns) {
  const dim3 grid((rows + TILE - 1) / TILE, (columns + TILE - 1) / TILE);
  transpose<<<grid, dim3(TILE, BLOCK_ROWS)>>>(x, out, rows, columns);
}
