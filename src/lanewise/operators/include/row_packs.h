// Packs of a row that may start anywhere.
#pragma once

#include "packs.h"

// The pack that begins at any element, cut from the two aligned packs that it straddles.
template <class T> __device__ inline PackBits load_astride(const T* first) {
  const unsigned bytes = reinterpret_cast<size_t>(first) % 16;
  const T* aligned = first - bytes / sizeof(T);
  const PackBits low = load(aligned), high = load(aligned + Pack<T>::SIZE);
  // Registers cannot be indexed, so the words move down by two, by one, and by a half.
  unsigned a = low.x, b = low.y, c = low.z, d = low.w, e = high.x, f = high.y;
  if (bytes & 8) a = c, b = d, c = e, d = f, e = high.z, f = high.w;
  if (bytes & 4) a = b, b = c, c = d, d = e, e = f;
  const unsigned shift = sizeof(T) == 2 ? bytes % 4 * 8 : 0;
  return {__funnelshift_r(a, b, shift), __funnelshift_r(b, c, shift), __funnelshift_r(c, d, shift),
          __funnelshift_r(d, e, shift)};
}

template <class T> __device__ inline PackBits bits_of(const Pack<T>& pack) {
  PackBits bits;
  memcpy(&bits, &pack, sizeof bits);
  return bits;
}

template <class T> __device__ inline PackBits pack_of(float value) {
  Pack<T> pack;
#pragma unroll
  for (int i = 0; i < Pack<T>::SIZE; ++i) pack.at[i] = narrow<T>(value);
  return bits_of(pack);
}

template <class T> __device__ inline float element(PackBits bits, int i) {
  return widen(unpack<T>(bits).at[i]);
}
template <> __device__ inline float element<BFloat16>(PackBits bits, int i) {
  const unsigned word = unpack<unsigned>(bits).at[i / 2];
  return __uint_as_float(i % 2 ? word & 0xffff0000 : word << 16);  // one instruction for either
}

// To global memory. NVIDIA's compiler may cut a plain store in four.
template <class T> __device__ inline void store_whole(T* first, const Pack<T>& pack) {
#ifdef __clang__
  store(first, pack);
#else
  const PackBits bits = bits_of(pack);
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(first), "r"(bits.x), "r"(bits.y),
               "r"(bits.z), "r"(bits.w));
#endif
}
