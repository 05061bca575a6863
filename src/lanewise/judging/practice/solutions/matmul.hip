// A block stages tiles in LDS, and each of its 16 x 16 threads keeps a small tile of sums.
// `lanewise bench matmul` shows the steps from here to the limit.
#include <hip/hip_runtime.h>

#define BLOCK_M 128  // tune: 32..128
#define BLOCK_N 64  // tune: 32..128
#define BLOCK_K 16  // tune: 8..32

constexpr int SIDE = 16, THREADS = SIDE * SIDE, OWN_M = BLOCK_M / SIDE, OWN_N = BLOCK_N / SIDE;

__global__ void __launch_bounds__(THREADS)
    matmul(const float* a, const float* b, float* out, int m, int n, int k) {
  // a's tile is turned, so that a thread's elements of it lie side by side, as those of b's do.
  alignas(16) __shared__ float a_lds[BLOCK_K][BLOCK_M + 4], b_lds[BLOCK_K][BLOCK_N];
  const int top = blockIdx.y * BLOCK_M, left = blockIdx.x * BLOCK_N;
  const int y = threadIdx.x / SIDE * OWN_M, x = threadIdx.x % SIDE * OWN_N;

  float sums[OWN_M][OWN_N] = {};
  for (int first = 0; first < k; first += BLOCK_K) {
    for (int at = threadIdx.x; at < BLOCK_M * BLOCK_K; at += THREADS) {
      const int i = at / BLOCK_K, step = at % BLOCK_K;
      const bool inside = top + i < m && first + step < k;
      a_lds[step][i] = inside ? a[size_t(top + i) * k + first + step] : 0.0f;
    }
    for (int at = threadIdx.x; at < BLOCK_K * BLOCK_N; at += THREADS) {
      const int step = at / BLOCK_N, j = at % BLOCK_N;
      const bool inside = first + step < k && left + j < n;
      b_lds[step][j] = inside ? b[size_t(first + step) * n + left + j] : 0.0f;
    }
    __syncthreads();  // each thread reads what others wrote
#pragma unroll 4
    for (int step = 0; step < BLOCK_K; ++step)
      for (int i = 0; i < OWN_M; ++i)
        for (int j = 0; j < OWN_N; ++j) sums[i][j] += a_lds[step][y + i] * b_lds[step][x + j];
    __syncthreads();  // the next round overwrites what others may still be reading
  }
#pragma unroll
  for (int i = 0; i < OWN_M; ++i)
    for (int j = 0; j < OWN_N; ++j)
      if (top + y + i < m && left + x + j < n)
        out[size_t(top + y + i) * n + left + x + j] = sums[i][j];
}

extern "C" void solve(const float* a, const float* b, float* out, int m, int n, int k) {
  const dim3 grid((n + BLOCK_N - 1) / BLOCK_N, (m + BLOCK_M - 1) / BLOCK_M);
  matmul<<<grid, THREADS>>>(a, b, out, m, n, k);
}
