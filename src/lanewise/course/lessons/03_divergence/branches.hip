// Half of the threads grow their number and half shrink theirs. Only who does which differs.
#include "../arrays.h"

constexpr int STEPS = 256;

__host__ __device__ float grow(float x) {
  for (int step = 0; step < STEPS; ++step) x = fmaf(x, 1.01f, 1);
  return x;
}

__host__ __device__ float shrink(float x) {
  for (int step = 0; step < STEPS; ++step) x = fmaf(x, x, -0.5f);
  return x;
}

__global__ void take_turns(float* x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i % 2 == 0) x[i] = grow(x[i]);
  else x[i] = shrink(x[i]);
}

__global__ void in_runs(float* x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i / 32 % 2 == 0) x[i] = grow(x[i]);
  else x[i] = shrink(x[i]);
}

int main() {
  const int n = 1 << 19;
  const std::vector<float> ones(n, 1);
  DeviceArray<float> first(ones), second(ones);
  take_turns<<<n / 256, 256>>>(first.data);
  in_runs<<<n / 256, 256>>>(second.data);

  const std::vector<float> turns = first.read(), runs = second.read();
  const float answers[] = {grow(1), shrink(1)};
  bool is_right = true;
  for (int i = 0; i < n; ++i) is_right &= turns[i] == answers[i % 2] && runs[i] == answers[i / 32 % 2];
  return verdict(is_right);
}
