// Two kernels that move the same bytes, one with 2 FLOP an element and one with 2,048.
#include "../arrays.h"

constexpr int N = 1 << 20;

template <int STEPS>
__global__ void iterate(float* out, const float* x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = x[i];
  for (int step = 0; step < STEPS; ++step) value = fmaf(value, 0.5f, 1);
  out[i] = value;
}

// Events are stamps that the GPU makes when it reaches them in its queue of work.
template <typename Work>
float time_us(Work work) {
  hipEvent_t start, stop;
  check(hipEventCreate(&start));
  check(hipEventCreate(&stop));
  check(hipEventRecord(start));
  work();
  check(hipEventRecord(stop));
  check(hipEventSynchronize(stop));
  float ms;
  check(hipEventElapsedTime(&ms, start, stop));
  check(hipEventDestroy(start));
  check(hipEventDestroy(stop));
  return 1000 * ms;
}

template <int STEPS>
void measure() {
  const std::vector<float> numbers = counting(N);
  DeviceArray<float> x(numbers), out(N);
  auto launch = [&] { iterate<STEPS><<<N / 256, 256>>>(out.data, x.data); };
  const float device_us = time_us(launch);
  const float whole_us = time_us([&] { x.write(numbers), launch(), out.read(); });
  const float bytes = 2 * N * sizeof(float);  // one read and one write of each element
  printf("iterate<%d>\n", STEPS);
  printf("  device:     %4.0f us, %3.0f GB/s\n", device_us, bytes / device_us / 1000);
  printf("  end to end: %4.0f us, %3.0f GB/s\n", whole_us, bytes / whole_us / 1000);
}

int main() {
  measure<1>();
  measure<1024>();
}
