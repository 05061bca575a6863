// Tell the cache which lines will not be used again.
// Before: the inputs push other lines out of L2, and wait while the dirty ones are written back.
// Now:    they are the first to be evicted, so they take each other's places.
// Watch:  a percent gained on short arrays, and a few lost on those that are longer than L2.

#include "packs.h"

constexpr int THREADS = 256;
constexpr int PACKS_PER_THREAD = 2;

template <class T>
__global__ void __launch_bounds__(THREADS) add(const T* a, const T* b, T* out, Index n) {
  constexpr int STEP = THREADS * Pack<T>::SIZE, TILE = PACKS_PER_THREAD * STEP;
  const Index tile = Index(blockIdx.x) * TILE, first = tile + threadIdx.x * Pack<T>::SIZE;
  if (tile + TILE > n) {  // only the last block checks each element
    T a_loose[TILE / THREADS], b_loose[TILE / THREADS];
#pragma unroll
    for (int k = 0; k < TILE / THREADS; ++k)
      if (const Index i = tile + k * THREADS + threadIdx.x; i < n)
        a_loose[k] = a[i], b_loose[k] = b[i];
#pragma unroll
    for (int k = 0; k < TILE / THREADS; ++k)
      if (const Index i = tile + k * THREADS + threadIdx.x; i < n)
        out[i] = narrow<T>(widen(a_loose[k]) + widen(b_loose[k]));
    return;
  }

  // All loads come before the first store, so that they are in flight together.
  PackBits a_bits[PACKS_PER_THREAD], b_bits[PACKS_PER_THREAD];
#pragma unroll
  for (int k = 0; k < PACKS_PER_THREAD; ++k) {
    a_bits[k] = load<true>(a + first + k * STEP);
    b_bits[k] = load<true>(b + first + k * STEP);
  }
#pragma unroll
  for (int k = 0; k < PACKS_PER_THREAD; ++k)
    store(out + first + k * STEP, add_packs(unpack<T>(a_bits[k]), unpack<T>(b_bits[k])));
}
