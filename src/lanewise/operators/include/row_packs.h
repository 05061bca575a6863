// Packs of a row that may start anywhere.
#pragma once

#include "packs.h"

__device__ inline unsigned bytes_off(const void* at) { return reinterpret_cast<size_t>(at) % 16; }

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

// A pack on its way from memory. One that is ASTRIDE may begin at any element, and is cut from the
// two aligned packs that it straddles. Cutting waits for them, so it is left until they are needed.
template <class T, bool ASTRIDE> struct Fetch {
  PackBits low, high;

  __device__ void start(const T* first, bool is_there, float otherwise) {
    low = high = pack_of<T>(otherwise);
    if (!is_there) return;
    const T* aligned = ASTRIDE ? first - bytes_off(first) / sizeof(T) : first;
    low = load(aligned);
    if (ASTRIDE) high = load(aligned + Pack<T>::SIZE);
  }

  // `like` lies as the pack's first element does.
  __device__ PackBits cut(const T* like) const {
    if (!ASTRIDE) return low;
    // Registers cannot be indexed, so the words move down by two, by one, and by a half.
    const unsigned bytes = bytes_off(like), shift = sizeof(T) == 2 ? bytes % 4 * 8 : 0;
    unsigned a = low.x, b = low.y, c = low.z, d = low.w, e = high.x, f = high.y;
    if (bytes & 8) a = c, b = d, c = e, d = f, e = high.z, f = high.w;
    if (bytes & 4) a = b, b = c, c = d, d = e, e = f;
    return {__funnelshift_r(a, b, shift), __funnelshift_r(b, c, shift),
            __funnelshift_r(c, d, shift), __funnelshift_r(d, e, shift)};
  }
};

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
