// The three element types, and the index that counts them.
#pragma once

#include <hip/hip_runtime.h>

#include <hip/hip_fp16.h>

// Arrays outgrow 32 bits: 2^31 halves are only 4 GiB.
using Index = long long;

template <class T> constexpr bool IS_HALF = false;
template <> constexpr bool IS_HALF<__half> = true;

// All arithmetic is done in fp32, and rounded once at the end.
__device__ inline float widen(float value) { return value; }
template <class T> __device__ inline T narrow(float value) { return value; }

__device__ inline float widen(__half value) { return __half2float(value); }
template <> __device__ inline __half narrow(float value) { return __float2half(value); }

#ifdef __clang__
// The hiprtc that comes with torch has no hip_bf16.h. A bfloat16 is the upper half of a float.
struct BFloat16 {
  unsigned short bits;
};
__device__ inline float widen(BFloat16 value) {
  return __uint_as_float(unsigned(value.bits) << 16);
}
template <> __device__ inline BFloat16 narrow(float value) {
  const unsigned bits = __float_as_uint(value);
  const unsigned to_nearest_even = bits + 0x7fff + (bits >> 16 & 1);
  return {static_cast<unsigned short>(value != value ? 0x7fc0 : to_nearest_even >> 16)};
}
#else
#include <hip/hip_bf16.h>
using BFloat16 = __hip_bfloat16;
__device__ inline float widen(BFloat16 value) { return __bfloat162float(value); }
template <> __device__ inline BFloat16 narrow(float value) { return __float2bfloat16(value); }
#endif

__device__ inline Index thread_in_grid() { return Index(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline Index threads_in_grid() { return Index(gridDim.x) * blockDim.x; }
