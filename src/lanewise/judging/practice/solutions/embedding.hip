// A block copies one token's row: 16 bytes at a time, if every row starts on a multiple of that.
#include <hip/hip_runtime.h>

#define THREADS 128  // tune: 64..1024

template <class T> __global__ void copy_row(const T* table, const int* ids, T* out, int width) {
  const T* row = table + size_t(ids[blockIdx.x]) * width;
  for (int i = threadIdx.x; i < width; i += THREADS) out[size_t(blockIdx.x) * width + i] = row[i];
}

extern "C" void solve(const float* table, const int* ids, float* out, int tokens, int width) {
  if (width % 4 == 0) {
    copy_row<<<tokens, THREADS>>>((const float4*)table, ids, (float4*)out, width / 4);
  } else {
    copy_row<<<tokens, THREADS>>>(table, ids, out, width);
  }
}
