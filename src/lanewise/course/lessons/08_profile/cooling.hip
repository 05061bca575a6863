// Sets up a million temperatures, and lets a few thousand of them cool for 40 steps: with a
// launch for each step or, given the argument "fused", with one launch for them all.
#include <cstring>

#include "../arrays.h"

constexpr int ALL = 1 << 20, HOT = 4096, STEPS = 40;

__global__ void set_up(float* degrees) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  degrees[i] = i < HOT ? 90 : 20;
}

__host__ __device__ float cooled(float degrees) { return fmaf(degrees - 20, 0.9f, 20); }

__global__ void one_step(float* degrees) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  degrees[i] = cooled(degrees[i]);
}

__global__ void all_steps(float* degrees) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = degrees[i];
  for (int step = 0; step < STEPS; ++step) value = cooled(value);
  degrees[i] = value;
}

int main(int argc, char** argv) {
  DeviceArray<float> degrees(ALL);
  set_up<<<ALL / 256, 256>>>(degrees.data);
  if (argc > 1 && !strcmp(argv[1], "fused")) all_steps<<<HOT / 256, 256>>>(degrees.data);
  else for (int step = 0; step < STEPS; ++step) one_step<<<HOT / 256, 256>>>(degrees.data);

  float expected = 90;
  for (int step = 0; step < STEPS; ++step) expected = cooled(expected);
  return verdict(degrees.read()[0] == expected);
}
