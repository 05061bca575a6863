// Two ways to keep waves off a SIMD: reserve much LDS, or keep many values in registers.
#include "../arrays.h"

constexpr int THREADS = 64;

// The second load cannot start until the first is back.
__device__ void look_up(float* out, const float* table, const int* index, float scale) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  out[i] = scale * table[index[i]];
}

__global__ void many_waves(float* out, const float* table, const int* index, float scale) {
  look_up(out, table, index, scale);
}

// The same code, which main launches with LDS that it never uses.
__global__ void few_waves(float* out, const float* table, const int* index, float scale) {
  look_up(out, table, index, scale);
}

// Each running sum needs a vector register of its own.
__global__ void many_sums(float* out, const float* x, int rows) {
  constexpr int SUMS = 160;
  int i = blockIdx.x * THREADS + threadIdx.x, width = gridDim.x * THREADS;
  float sums[SUMS] = {}, largest = 0;
  for (int row = 0; row < rows; ++row) {
    float value = x[row * width + i];
#pragma unroll
    for (int k = 0; k < SUMS; ++k) sums[k] += value *= 0.5f;
  }
#pragma unroll
  for (int k = 0; k < SUMS; ++k) largest = fmaxf(largest, sums[k]);
  out[i] = largest;
}

int main(int argc, char** argv) {
  const int n = 1 << 19, rows = 8, lds_bytes = 1024 * (argc > 1 ? atoi(argv[1]) : 32);
  std::vector<int> backwards(n);
  for (int i = 0; i < n; ++i) backwards[i] = n - 1 - i;
  DeviceArray<int> index(backwards);
  DeviceArray<float> table(counting(n)), first(n), second(n), largest(n / rows);
  many_waves<<<n / THREADS, THREADS>>>(first.data, table.data, index.data, 2);
  few_waves<<<n / THREADS, THREADS, lds_bytes>>>(second.data, table.data, index.data, 2);
  many_sums<<<n / rows / THREADS, THREADS>>>(largest.data, table.data, rows);
  return verdict(first.read() == second.read());
}
