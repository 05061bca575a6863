// Copies one view to another, element by element, in the order of the target's memory.

#include "walk.h"

constexpr int THREADS = 256;
constexpr int ELEMENTS_PER_THREAD = 8;

template <class T, int RANK>
__global__ void __launch_bounds__(THREADS)
    copy(const T* source, T* target, Index n, Walk<RANK> source_walk, Walk<RANK> target_walk) {
  const Index first = Index(blockIdx.x) * THREADS * ELEMENTS_PER_THREAD + threadIdx.x;

  // All loads come before the first store, so that they are in flight together.
  T values[ELEMENTS_PER_THREAD];
#pragma unroll
  for (int k = 0; k < ELEMENTS_PER_THREAD; ++k)
    values[k] = source[source_walk.offset(first + k * THREADS < n ? first + k * THREADS : n - 1)];
#pragma unroll
  for (int k = 0; k < ELEMENTS_PER_THREAD; ++k)
    if (first + k * THREADS < n) target[target_walk.offset(first + k * THREADS)] = values[k];
}
