// Copies one view to another. The walks follow the order of the target's memory.

#include "walk.h"

constexpr int THREADS = 256;
constexpr int ELEMENTS_PER_THREAD = 8;
constexpr int TILE = 64;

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

// For a source whose neighbours lie along dimension 1. A tile turns round in LDS, so that both its
// loads and its stores coalesce.
template <class T, int RANK>
__global__ void __launch_bounds__(THREADS)
    transpose(const T* source, T* target, Walk<RANK> source_walk, Walk<RANK> target_walk) {
  __shared__ T tile_lds[TILE][TILE + 4 / sizeof(T)];  // one bank more, so a column meets them all
  const Index width = source_walk.sizes[0], height = source_walk.sizes[1];
  const unsigned across = (width + TILE - 1) / TILE, down = (height + TILE - 1) / TILE;
  const Index left = Index(blockIdx.x % across) * TILE;
  const Index top = Index(blockIdx.x / across % down) * TILE;
  const Index corner = (blockIdx.x / across / down * height + top) * width + left;
  const int fast = threadIdx.x % TILE, first_slow = threadIdx.x / TILE;

  source += source_walk.offset(corner) + fast * source_walk.strides[1];
#pragma unroll
  for (int k = 0; k < TILE * TILE / THREADS; ++k) {
    const int slow = first_slow + k * (THREADS / TILE);
    if (left + slow < width && top + fast < height)
      tile_lds[slow][fast] = source[slow * source_walk.strides[0]];
  }
  __syncthreads();  // a thread stores what others loaded

  target += target_walk.offset(corner) + fast * target_walk.strides[0];
#pragma unroll
  for (int k = 0; k < TILE * TILE / THREADS; ++k) {
    const int slow = first_slow + k * (THREADS / TILE);
    if (left + fast < width && top + slow < height)
      target[slow * target_walk.strides[1]] = tile_lds[fast][slow];
  }
}
