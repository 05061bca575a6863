// out[c, r] = x[r, c], with one thread for each element.
#include <hip/hip_runtime.h>

__global__ void transpose(const float* x, float* out, int rows, int columns) {
  int c = blockIdx.x * 32 + threadIdx.x, r = blockIdx.y * 8 + threadIdx.y;
  if (r < rows && c < columns) out[c * rows + r] = x[r * columns + c];
}

extern "C" void solve(const float* x, float* out, int rows, int columns) {
  const dim3 grid((columns + 31) / 32, (rows + 7) / 8);
  transpose<<<grid, dim3(32, 8)>>>(x, out, rows, columns);
}
