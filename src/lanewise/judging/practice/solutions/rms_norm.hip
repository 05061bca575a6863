// A block reads its row twice, and the second time finds it in the cache.
#include <hip/hip_runtime.h>

#define THREADS 256  // tune: 64..1024

__global__ void rms_norm(const float* __restrict__ x, const float* __restrict__ weight,
                         float* __restrict__ out, int columns, float eps) {
  __shared__ float squares_lds[THREADS / 32];
  const size_t start = size_t(blockIdx.x) * columns;
  float squares = 0.0f;
#pragma unroll 4
  for (int c = threadIdx.x; c < columns; c += THREADS) squares += x[start + c] * x[start + c];
  for (int step = 16; step > 0; step /= 2) squares += __shfl_xor(squares, step, 32);
  if (threadIdx.x % 32 == 0) squares_lds[threadIdx.x / 32] = squares;
  __syncthreads();  // every thread needs every wave's sum

  float total = 0.0f;
  for (int wave = 0; wave < THREADS / 32; ++wave) total += squares_lds[wave];
  const float scale = rsqrtf(total / columns + eps);
#pragma unroll 4
  for (int c = threadIdx.x; c < columns; c += THREADS)
    out[start + c] = x[start + c] * scale * weight[c];
}

extern "C" void solve(const float* x, const float* weight, float* out, int rows, int columns,
                      float eps) {
  rms_norm<<<rows, THREADS>>>(x, weight, out, columns, eps);
}
