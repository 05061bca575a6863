// A few neighbouring elements, up to a pack of them, which one aligned access moves together.
#pragma once

#include "packs.h"

template <class T, int SIZE> struct Run {
  T at[SIZE];
};

// As a pack does, a run travels as plain bits.
template <int BYTES> struct BitsOfSize;
template <> struct BitsOfSize<2> { using Type = unsigned short; };
template <> struct BitsOfSize<4> { using Type = unsigned; };
template <> struct BitsOfSize<8> { using Type = unsigned long long; };
template <> struct BitsOfSize<16> { using Type = PackBits; };
template <class T, int SIZE> using RunBits = typename BitsOfSize<sizeof(T) * SIZE>::Type;

template <class To, class From> __device__ inline To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

// Gives zeros, and reads nothing, unless `wanted`. Only a whole pack can be STREAMING.
template <int SIZE, bool STREAMING = false, class T>
__device__ inline Run<T, SIZE> load_run(const T* first, bool wanted = true) {
  RunBits<T, SIZE> bits = {};
  if (wanted) {
    if constexpr (STREAMING) bits = load<true>(first);
    else bits = *reinterpret_cast<const RunBits<T, SIZE>*>(first);
  }
  return same_bits<Run<T, SIZE>>(bits);
}

template <class T, int SIZE> __device__ inline void store_run(T* first, const Run<T, SIZE>& run) {
  *reinterpret_cast<RunBits<T, SIZE>*>(first) = same_bits<RunBits<T, SIZE>>(run);
}

template <class T, int SIZE> __device__ inline Run<T, SIZE> narrow_run(const float* values) {
  Run<T, SIZE> run;
#pragma unroll
  for (int i = 0; i < SIZE; ++i) run.at[i] = narrow<T>(values[i]);
  return run;
}
