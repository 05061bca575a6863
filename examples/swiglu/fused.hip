// One HIP kernel in place of PyTorch's two.
#include <hip/hip_runtime.h>

__global__ void swiglu(const float* gate, const float* up, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = gate[i] / (1 + expf(-gate[i])) * up[i];
}

extern "C" void solve(const float* gate, const float* up, float* out, int rows, int columns) {
  int n = rows * columns;
  swiglu<<<(n + 255) / 256, 256>>>(gate, up, out, n);
}
