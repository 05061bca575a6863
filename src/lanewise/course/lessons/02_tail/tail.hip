// Doubles n numbers in blocks of 4 threads, with and without a guard. n is the program's argument.
#include "../arrays.h"

constexpr int THREADS = 4;

__global__ void unguarded(float* out, const float* x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = 2 * x[i];
}

__global__ void guarded(float* out, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  printf("block %d, thread %d: i = %d, %s\n", blockIdx.x, threadIdx.x, i, i < n ? "works" : "idle");
  if (i < n) out[i] = 2 * x[i];
}

int main(int argc, char** argv) {
  int n = argc > 1 ? atoi(argv[1]) : 6;
  int blocks = (n + THREADS - 1) / THREADS;  // n / THREADS, rounded up
  DeviceArray<float> x(counting(n)), first(n), second(n);
  guarded<<<blocks, THREADS>>>(first.data, x.data, n);
  unguarded<<<blocks, THREADS>>>(second.data, x.data);
  return verdict(first.read() == second.read());
}
