// Many blocks leave a total each, and then one block adds those in the same way.
#include <hip/hip_runtime.h>

#define THREADS 256  // tune: 64..1024
#define MAX_BLOCKS 1024  // tune: 256..4096

__device__ float block_totals[MAX_BLOCKS];

__device__ void sum_share(const float* x, float* totals, size_t n) {
  __shared__ float sums_lds[THREADS];
  float sum = 0.0f;
#pragma unroll 8
  for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < n; i += gridDim.x * THREADS) sum += x[i];
  sums_lds[threadIdx.x] = sum;
  for (int half = THREADS / 2; half > 0; half /= 2) {
    __syncthreads();  // each level reads what other threads wrote at the one before
    if (threadIdx.x < half) sums_lds[threadIdx.x] += sums_lds[threadIdx.x + half];
  }
  if (threadIdx.x == 0) totals[blockIdx.x] = sums_lds[0];
}

__global__ void sum_blocks(const float* x, size_t n) { sum_share(x, block_totals, n); }
__global__ void finish(float* out, int blocks) { sum_share(block_totals, out, blocks); }

extern "C" void solve(const float* x, float* out, size_t n) {
  const size_t wanted = (n + 8 * THREADS - 1) / (8 * THREADS);
  const int blocks = wanted < MAX_BLOCKS ? wanted : MAX_BLOCKS;
  sum_blocks<<<blocks, THREADS>>>(x, n);
  finish<<<1, THREADS>>>(out, blocks);
}
