// As much fp32 arithmetic as a chip can issue: independent chains, and nothing read from memory.
#include <hip/hip_runtime.h>

template <int CHAINS, int STEPS> __global__ void multiply_add(float* out, float factor) {
  float values[CHAINS];
  for (int chain = 0; chain < CHAINS; ++chain) values[chain] = threadIdx.x + chain;
#pragma unroll 32
  for (int step = 0; step < STEPS; ++step)
    for (int chain = 0; chain < CHAINS; ++chain) values[chain] = fmaf(values[chain], factor, 0.5f);
  float total = 0;
  for (int chain = 0; chain < CHAINS; ++chain) total += values[chain];
  out[blockIdx.x * blockDim.x + threadIdx.x] = total;
}
