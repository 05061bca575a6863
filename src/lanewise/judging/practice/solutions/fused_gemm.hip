// The sums take the bias and go through gelu while they are still in registers.
// A thread's rows and columns are 16 apart, so that a wave's stores are coalesced.
#include <hip/hip_runtime.h>

#define TILE 64  // tune: 32..128

constexpr int SIDE = 16, OWN = TILE / SIDE;

__device__ float gelu(float value) { return 0.5f * value * (1.0f + erff(value * 0.70710678f)); }

__global__ void __launch_bounds__(SIDE * SIDE)
    fused_gemm(const float* a, const float* b, const float* bias, float* out, int m, int n, int k) {
  alignas(16) __shared__ float a_lds[TILE][SIDE], b_lds[SIDE][TILE];
  const int x = threadIdx.x, y = threadIdx.y;
  const size_t row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;

  float sums[OWN][OWN] = {};
  for (int first = 0; first < k; first += SIDE) {
#pragma unroll
    for (int at = 0; at < TILE; at += SIDE) {
      const bool in_a = row + at < m && first + x < k, in_b = first + y < k && column + at < n;
      a_lds[y + at][x] = in_a ? a[(row + at) * k + first + x] : 0.0f;
      b_lds[y][x + at] = in_b ? b[size_t(first + y) * n + column + at] : 0.0f;
    }
    __syncthreads();  // each thread reads what others wrote
#pragma unroll 4
    for (int step = 0; step < SIDE; ++step)
      for (int i = 0; i < OWN; ++i)
        for (int j = 0; j < OWN; ++j)
          sums[i][j] += a_lds[y + i * SIDE][step] * b_lds[step][x + j * SIDE];
    __syncthreads();  // the next round overwrites what others may still be reading
  }
#pragma unroll
  for (int i = 0; i < OWN; ++i)
#pragma unroll
    for (int j = 0; j < OWN; ++j) {
      const size_t r = row + i * SIDE, c = column + j * SIDE;
      if (r < m && c < n) out[r * n + c] = gelu(sums[i][j] + bias[c]);
    }
}

extern "C" void solve(const float* a, const float* b, const float* bias, float* out, int m, int n,
                      int k) {
  const dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
  fused_gemm<<<grid, dim3(SIDE, SIDE)>>>(a, b, bias, out, m, n, k);
}
