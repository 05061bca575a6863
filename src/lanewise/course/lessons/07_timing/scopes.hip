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
  auto show = [](const char* scope, float us) {
    const float bytes = 2 * N * sizeof(float);  // one read and one write of each element
    printf("  %-14s %5.1f us, %3.0f GB/s\n", scope, us, bytes / us / 1000);
  };
  printf("iterate<%d>\n", STEPS);
  show("device, first:", time_us(launch));  // on a card, this one also loads the kernel's code
  show("device, again:", time_us(launch));
  show("end to end:", time_us([&] { x.write(numbers), launch(), out.read(); }));
}

int main() {
  measure<1>();
  measure<1024>();
}
