// What it takes to find a row's maximum.
#pragma once

#include "exponentials.h"
#include "packs.h"

// A search starts here and not at minus infinity, which would make a NaN of a part that is all
// masked. A whole row that is masked still comes to 0 / 0, as it does in PyTorch.
constexpr float LOWEST = -3.402823466e38f;

// It passes over NaNs, which the sum will meet.
template <class T> __device__ inline float pack_max(PackBits bits) {
  float max = LOWEST;
  for (const T value : unpack<T>(bits).at) max = fmaxf(max, widen(value));
  return max;
}

#ifndef __clang__
template <class Pair> __device__ inline float pairs_max(PackBits bits) {
  const Pack<Pair> pairs = unpack<Pair>(bits);
  const Pair max = __hmax2(__hmax2(pairs.at[0], pairs.at[1]), __hmax2(pairs.at[2], pairs.at[3]));
  return widen(__hmax(max.x, max.y));
}
template <> __device__ inline float pack_max<__half>(PackBits bits) {
  return pairs_max<__half2>(bits);
}
template <> __device__ inline float pack_max<BFloat16>(PackBits bits) {
  return pairs_max<__nv_bfloat162>(bits);
}
#endif
