// What matmul may apply to its sums. `ACTIVATIONS` in matmul/problem.py has the same order.
#pragma once

#include "elements.h"

enum Activation { IDENTITY, RELU, GELU, GELU_TANH, SILU };

// x / (1 + e^-gate). Unlike 1 + tanh, it keeps its precision where the gate is nearly shut.
__device__ inline float gated(float x, float gate) { return __fdividef(x, 1.0f + __expf(-gate)); }

template <int ACTIVATION> __device__ inline float activate(float x) {
  if constexpr (ACTIVATION == RELU) return x < 0.0f ? 0.0f : x;  // fmaxf would drop a NaN
  if constexpr (ACTIVATION == GELU) return 0.5f * x * (1.0f + erff(x * 0.70710678f));
  if constexpr (ACTIVATION == GELU_TANH) return gated(x, x * (1.59576912f + 0.07135482f * x * x));
  if constexpr (ACTIVATION == SILU) return gated(x, x);
  return x;
}
