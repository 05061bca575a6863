// A block takes a token, and a thread turns whole pairs. The cos and sin stay in the cache.
#include <hip/hip_runtime.h>

#define THREADS 256  // tune: 64..1024

__global__ void rope(const float* __restrict__ x, const float* __restrict__ cos,
                     const float* __restrict__ sin, float* __restrict__ out, int heads, int pairs) {
  const size_t token = blockIdx.x;
  for (int pair = threadIdx.x; pair < heads * pairs; pair += THREADS) {
    const int head = pair / pairs, i = pair % pairs;
    const size_t at = (token * heads + head) * 2 * pairs + i;
    const float a = x[at], b = x[at + pairs];
    const float cosine = cos[token * pairs + i], sine = sin[token * pairs + i];
    out[at] = a * cosine - b * sine;
    out[at + pairs] = b * cosine + a * sine;
  }
}

extern "C" void solve(const float* x, const float* cos, const float* sin, float* out, int tokens,
                      int heads, int pairs) {
  rope<<<tokens, THREADS>>>(x, cos, sin, out, heads, pairs);
}
