// What a softmax needs of the special function unit.
#pragma once

#include "elements.h"

__device__ inline float minus_infinity() { return __uint_as_float(0xff800000); }

// The bare instruction, which is good to two last places and flushes subnormal results to zero.
__device__ inline float quick_exp2(float exponent) {
#if defined(__AMDGCN__)
  return __builtin_amdgcn_exp2f(exponent);
#elif defined(__clang__)
  return exp2f(exponent);
#else
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
#endif
}
