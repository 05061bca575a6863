// Softmax, as include/rows.h wants it stated.
#pragma once

#include "maxima.h"
#include "rows.h"

template <class T> struct Softmax {
  // `sum` adds up exp(x - max).
  struct Summary {
    float max, sum;
  };
  static constexpr bool WEIGHTED = false;

  static __device__ float padding() { return minus_infinity(); }
  static __device__ Summary nothing() { return {LOWEST, 0}; }

  // exp(x - max), times a constant that cancels in the end.
  static __device__ float term(float x, Summary part) {
    if (sizeof(T) == 4) return expf(x - part.max);
    // 16 bits need only the bare instruction. It flushes subnormals, so terms are lifted by 2^8.
    return quick_exp2(fmaf(x - part.max, 1.442695041f, 8));
  }

  template <class Share> static __device__ Summary summarize(const Share& share) {
    Summary own = nothing();
    share.each([&](PackBits bits) { own.max = fmaxf(own.max, pack_max<T>(bits)); },
               [&](float x) { own.max = fmaxf(own.max, x); });
    share.each([&](float x) { own.sum += term(x, own); });
    return own;
  }

  static __device__ Summary merge(Summary a, Summary b) {
    const float max = fmaxf(a.max, b.max);
    return {max, a.sum * expf(a.max - max) + b.sum * expf(b.max - max)};
  }

  template <int LANES> static __device__ Summary across(Summary own) {
    const float max = lanes_max<LANES>(own.max);
    return {max, lanes_sum<LANES>(own.sum * expf(own.max - max))};
  }

  template <class Rows> static __device__ float scale(Summary whole, const Rows&) {
    return 1 / whole.sum;
  }
};
