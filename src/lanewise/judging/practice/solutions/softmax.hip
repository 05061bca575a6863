// A block reads its row for the maximum, for the sum and to store it: twice from the cache.
#include <hip/hip_runtime.h>

#define THREADS 256  // tune: 64..1024

// Every thread gets the result.
template <class Combine> __device__ float across_block(float value, float* lds, Combine combine) {
  for (int step = 16; step > 0; step /= 2) value = combine(value, __shfl_xor(value, step, 32));
  if (threadIdx.x % 32 == 0) lds[threadIdx.x / 32] = value;
  __syncthreads();
  value = lds[0];
  for (int wave = 1; wave < THREADS / 32; ++wave) value = combine(value, lds[wave]);
  return value;
}

__global__ void softmax(const float* __restrict__ x, float* __restrict__ out, int columns) {
  __shared__ float peaks_lds[THREADS / 32], sums_lds[THREADS / 32];
  x += size_t(blockIdx.x) * columns, out += size_t(blockIdx.x) * columns;

  float peak = -INFINITY, sum = 0.0f;
#pragma unroll 4
  for (int c = threadIdx.x; c < columns; c += THREADS) peak = fmaxf(peak, x[c]);
  peak = across_block(peak, peaks_lds, [](float a, float b) { return fmaxf(a, b); });
#pragma unroll 4
  for (int c = threadIdx.x; c < columns; c += THREADS) sum += expf(x[c] - peak);
  const float scale = 1.0f / across_block(sum, sums_lds, [](float a, float b) { return a + b; });
#pragma unroll 4
  for (int c = threadIdx.x; c < columns; c += THREADS) out[c] = expf(x[c] - peak) * scale;
}

extern "C" void solve(const float* x, float* out, int rows, int columns) {
  softmax<<<rows, THREADS>>>(x, out, columns);
}
