// RMSNorm, as include/rows.h wants it stated.
#pragma once

#include "rows.h"

struct RmsNorm {
  using Summary = float;  // the sum of the squares
  static constexpr bool WEIGHTED = true;

  static __device__ float padding() { return 0; }
  static __device__ float nothing() { return 0; }
  static __device__ float merge(float a, float b) { return a + b; }
  template <int LANES> static __device__ float across(float own) { return lanes_sum<LANES>(own); }

  template <class Share> static __device__ float summarize(const Share& share) {
    float squares = 0;
    share.each([&](float x) { squares = fmaf(x, x, squares); });
    return squares;
  }

  static __device__ float term(float x, float) { return x; }

  template <class Rows> static __device__ float scale(float squares, const Rows& rows) {
    return rsqrtf(squares * rows.per_column + rows.eps);
  }
};
