// 32 lanes walk along a row side by side, and add their sums through shuffles.
#include <hip/hip_runtime.h>

#define THREADS 128  // tune: 64..1024

__global__ void matvec(const float* a, const float* x, float* out, int rows, int columns) {
  const int row = blockIdx.x * (THREADS / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
  float sum = 0.0f;
  if (row < rows) {
#pragma unroll 8
    for (int c = lane; c < columns; c += 32) sum += a[size_t(row) * columns + c] * x[c];
  }
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor(sum, step, 32);
  if (row < rows && lane == 0) out[row] = sum;
}

extern "C" void solve(const float* a, const float* x, float* out, int rows, int columns) {
  constexpr int ROWS = THREADS / 32;
  matvec<<<(rows + ROWS - 1) / ROWS, THREADS>>>(a, x, out, rows, columns);
}
