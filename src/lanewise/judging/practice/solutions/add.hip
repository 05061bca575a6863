// A thread adds four floats, with one 16-byte access to each array.
#include <hip/hip_runtime.h>

#define THREADS 256  // tune: 64..1024

__global__ void add(const float* a, const float* b, float* out, long long n) {
  const long long first = 4 * ((long long)blockIdx.x * THREADS + threadIdx.x);
  if (first + 4 <= n) {
    const float4 x = *(const float4*)(a + first), y = *(const float4*)(b + first);
    *(float4*)(out + first) = make_float4(x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w);
  } else {
    for (long long i = first; i < n; ++i) out[i] = a[i] + b[i];
  }
}

extern "C" void solve(const float* a, const float* b, float* out, long long n) {
  add<<<(n + 4 * THREADS - 1) / (4 * THREADS), THREADS>>>(a, b, out, n);
}
