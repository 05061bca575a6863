// The mean first, and then the distances from it, so that no large squares cancel.
// Only the first of the three passes goes to memory.
#include <hip/hip_runtime.h>

#define THREADS 256  // tune: 64..1024

__device__ float block_mean(float sum, int columns, float* sums_lds) {
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down(sum, step, 32);
  if (threadIdx.x % 32 == 0) sums_lds[threadIdx.x / 32] = sum;
  __syncthreads();  // every thread needs every wave's sum
  float total = 0.0f;
  for (int wave = 0; wave < THREADS / 32; ++wave) total += sums_lds[wave];
  return total / columns;
}

__global__ void layer_norm(const float* __restrict__ x, const float* __restrict__ weight,
                           const float* __restrict__ bias, float* __restrict__ out, int columns,
                           float eps) {
  __shared__ float sums_lds[THREADS / 32], spreads_lds[THREADS / 32];
  const float* row = x + size_t(blockIdx.x) * columns;
  float sum = 0.0f, spread = 0.0f;
#pragma unroll 8
  for (int c = threadIdx.x; c < columns; c += THREADS) sum += row[c];
  const float mean = block_mean(sum, columns, sums_lds);
#pragma unroll 8
  for (int c = threadIdx.x; c < columns; c += THREADS) spread += (row[c] - mean) * (row[c] - mean);
  const float scale = rsqrtf(block_mean(spread, columns, spreads_lds) + eps);
#pragma unroll 4
  for (int c = threadIdx.x; c < columns; c += THREADS)
    out[size_t(blockIdx.x) * columns + c] = (row[c] - mean) * scale * weight[c] + bias[c];
}

extern "C" void solve(const float* x, const float* weight, const float* bias, float* out, int rows,
                      int columns, float eps) {
  layer_norm<<<rows, THREADS>>>(x, weight, bias, out, columns, eps);
}
