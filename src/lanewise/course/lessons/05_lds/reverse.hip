// Reverses 64 numbers through LDS, with and without a barrier.
#include "../arrays.h"

constexpr int N = 64;

__global__ void hasty(float* x) {
  __shared__ float staged[N];
  staged[threadIdx.x] = x[threadIdx.x];
  x[threadIdx.x] = staged[N - 1 - threadIdx.x];
}

__global__ void patient(float* x) {
  __shared__ float staged[N];
  staged[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = staged[N - 1 - threadIdx.x];
}

int main() {
  DeviceArray<float> first(counting(N)), second(counting(N));
  hasty<<<1, N>>>(first.data);
  patient<<<1, N>>>(second.data);
  return verdict(first.read() == second.read());
}
