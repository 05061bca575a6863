// What every layer's kernel is told: its sizes, and what to do with a result before it is stored.
// layers.py has the same fields in the same order.
#pragma once

#include "activations.h"
#include "divisor.h"
#include "exponentials.h"
#include "runs.h"

// One direction across an image.
struct Axis {
  int size;
  Divisor out_size;
  int window, stride, padding, dilation;

  __device__ int corner(int out) const { return out * stride - padding; }
  __device__ bool holds(int at) const { return unsigned(at) < unsigned(size); }
};

struct Spot {
  int image, y, x;
};

// Images are channels-last. A pitch counts the elements from one pixel to the next, so a layer can
// read or write some of the channels of a wider buffer.
struct Geometry {
  Axis y, x;
  int out_pixels;
  int channels, out_channels;  // of one group
  int pitch, residual_pitch, out_pitch;

  __device__ Spot spot_of(int out_pixel) const {
    const int row = x.out_size.take_from(out_pixel), image = y.out_size.quotient(row);
    return {image, row - image * y.out_size.value, out_pixel};
  }

  // The input's pixel at that spot, or -1 in the padding.
  __device__ int pixel_at(const Spot& spot) const {
    const bool is_inside = y.holds(spot.y) && x.holds(spot.x);
    return is_inside ? (spot.image * y.size + spot.y) * x.size + spot.x : -1;
  }
};

// One multiplication. What it makes of a pixel of -1 must not be read.
__device__ inline unsigned long long offset_of(unsigned pixel, unsigned pitch) {
  return 1ull * pixel * pitch;
}

enum class Curve {
  NONE, CLAMP, LEAKY, SILU, SIGMOID, HARDSWISH, HARDSIGMOID, GELU, GELU_TANH, MISH
};

// A large layer spends more instructions on its epilogue than on its products, so these are bare.
// `larger` and `smaller` keep a NaN, as torch does.
#if !defined(__clang__) && __CUDA_ARCH__ >= 800
__device__ inline float larger(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
__device__ inline float smaller(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
__device__ inline float reciprocal(float value) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

// Makes the compiler work the value out here, before a wait, and not later where it is used.
__device__ inline int ahead(int value) {
  asm volatile("" : "+r"(value));
  return value;
}
#else
__device__ inline float larger(float a, float b) { return a > b || a != a ? a : b; }
__device__ inline float smaller(float a, float b) { return a < b || a != a ? a : b; }
__device__ inline float reciprocal(float value) { return __fdividef(1.0f, value); }
__device__ inline int ahead(int value) { return value; }
#endif

__device__ inline float clamped(float x, float low, float high) {
  return smaller(larger(x, low), high);
}
__device__ inline float gate(float x) { return reciprocal(1.0f + quick_exp2(x * -1.44269504f)); }
__device__ inline float hard_gate(float x) { return clamped(x * (1.0f / 6) + 0.5f, 0.0f, 1.0f); }

// x tanh(log(1 + e^x)), with one exponential. Past 20 the quotient is 1.
__device__ inline float mish(float x) {
  const float power = __expf(fminf(x, 20.0f)), n = power * (power + 2.0f);
  return x * __fdividef(n, n + 2.0f);
}

// SIZE floats from an address that is a multiple of their size, or of 16.
template <int SIZE> __device__ inline Run<float, SIZE> load_floats(const float* first) {
  constexpr int WIDTH = SIZE < 4 ? SIZE : 4;
  Run<Run<float, WIDTH>, SIZE / WIDTH> runs;
#pragma unroll
  for (int i = 0; i < SIZE / WIDTH; ++i) runs.at[i] = load_run<WIDTH>(first + i * WIDTH);
  return same_bits<Run<float, SIZE>>(runs);
}

// The first `count` of SIZE elements that may start anywhere, and zeros for the others.
template <int SIZE, class T> __device__ inline Run<T, SIZE> load_loose(const T* first, int count) {
  Run<T, SIZE> run;
#pragma unroll
  for (int i = 0; i < SIZE; ++i) run.at[i] = load_run<1>(first + i, i < count).at[0];
  return run;
}

// The scale and the shift of each of a thread's channels. They are a batch norm and a bias, applied
// to the sums so that the weights themselves can stay as the model has them.
template <int SIZE> struct Affine {
  Run<float, 2> at[SIZE];

  // Of the `count` channels from `channel` on, in a table that may be null.
  __device__ Affine(const float* table, int channel, int count) {
#pragma unroll
    for (int i = 0; i < SIZE; ++i) {
      at[i] = {1.0f, 0.0f};
      if (table && i < count) at[i] = load_run<2>(table + 2 * (channel + i));
    }
  }
};

// out = max(curve(sum * scale + shift) + residual, floor), rounded once.
struct Epilogue {
  Curve curve;
  float low, high;  // of CLAMP; `low` is also LEAKY's slope
  int has_ending;   // a residual, or a floor
  float floor;

  template <class T, int SIZE>
  __device__ Run<T, SIZE> apply(float (&values)[SIZE], const Affine<SIZE>& affine,
                                const Run<T, SIZE>& residual) const {
    const auto each = [&](auto change) {
#pragma unroll
      for (int i = 0; i < SIZE; ++i) values[i] = change(values[i]);
    };
#pragma unroll
    for (int i = 0; i < SIZE; ++i) values[i] = values[i] * affine.at[i].at[0] + affine.at[i].at[1];
    // The usual ones come first, and need no jump through a table.
    if (curve == Curve::SILU) each([](float x) { return x * gate(x); });
    else if (curve == Curve::CLAMP) each([&](float x) { return clamped(x, low, high); });
    else if (__builtin_expect(curve != Curve::NONE, 0)) switch (curve) {
      case Curve::LEAKY: each([&](float x) { return x < 0.0f ? x * low : x; }); break;
      case Curve::SIGMOID: each([](float x) { return gate(x); }); break;
      case Curve::HARDSWISH: each([](float x) { return x * hard_gate(x); }); break;
      case Curve::HARDSIGMOID: each([](float x) { return hard_gate(x); }); break;
      case Curve::GELU: each([](float x) { return activate<GELU>(x); }); break;
      case Curve::GELU_TANH: each([](float x) { return activate<GELU_TANH>(x); }); break;
      default: each([](float x) { return mish(x); });
    }
    if (has_ending)
#pragma unroll
      for (int i = 0; i < SIZE; ++i)
        values[i] = larger(values[i] + widen(residual.at[i]), floor);
    return narrow_run<T, SIZE>(values);
  }
};
