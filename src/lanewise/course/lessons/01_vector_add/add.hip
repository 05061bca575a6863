// c = a + b, twice: by one thread, as a CPU would do it, and by one thread for each element.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void one_thread(float* c, const float* a, const float* b, int n) {
  for (int i = 0; i < n; ++i) c[i] = a[i] + b[i];
}

__global__ void many_threads(float* c, const float* a, const float* b) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  c[i] = a[i] + b[i];
}

// Every HIP call can fail, and says so only in what it returns.
#define CHECK(call)                                                        \
  if (hipError_t status = call) {                                          \
    fprintf(stderr, "line %d: %s\n", __LINE__, hipGetErrorString(status)); \
    exit(1);                                                               \
  }

int main() {
  const int n = 4096, threads = 256, bytes = n * sizeof(float);
  std::vector<float> a(n), b(n), c(n);
  for (int i = 0; i < n; ++i) a[i] = i, b[i] = 2 * i;

  // 1. Allocate. The GPU has memory of its own, which the CPU cannot touch.
  float *a_device, *b_device, *c_device;
  CHECK(hipMalloc(&a_device, bytes));
  CHECK(hipMalloc(&b_device, bytes));
  CHECK(hipMalloc(&c_device, bytes));

  // 2. Copy the inputs in.
  CHECK(hipMemcpy(a_device, a.data(), bytes, hipMemcpyHostToDevice));
  CHECK(hipMemcpy(b_device, b.data(), bytes, hipMemcpyHostToDevice));

  int wrong = 0;
  for (bool parallel : {false, true}) {
    CHECK(hipMemset(c_device, 0, bytes));  // so that neither kernel passes on the other's work

    // 3. Launch: kernel<<<blocks, threads in a block>>>(arguments).
    if (parallel) many_threads<<<n / threads, threads>>>(c_device, a_device, b_device);
    else one_thread<<<1, 1>>>(c_device, a_device, b_device, n);
    CHECK(hipGetLastError());

    // 4. Copy the result out. A launch returns at once; this call waits for the kernel.
    CHECK(hipMemcpy(c.data(), c_device, bytes, hipMemcpyDeviceToHost));
    for (int i = 0; i < n; ++i) wrong += c[i] != a[i] + b[i];
  }
  printf("%d sums are wrong\n", wrong);

  // 5. Free.
  for (float* array : {a_device, b_device, c_device}) CHECK(hipFree(array));
  return wrong != 0;
}
