// Move 16 bytes for each lane at a time.
// Before: a load brings a lane 4 bytes, or 2, and too few bytes are in flight to keep DRAM busy.
// Now:    rows that are whole packs move as packs. Others would be out of step with the weights.
// Watch:  a quarter or an eighth of the load instructions; the second read becomes the limit.

#include "packs.h"
#include "reduce.h"

constexpr int THREADS = 256;

template <class T>
__global__ void __launch_bounds__(THREADS)
    rms_norm(const T* x, const T* weight, T* out, Index rows, Index columns, float eps) {
  constexpr int SIZE = Pack<T>::SIZE;
  x += blockIdx.x * columns;
  out += blockIdx.x * columns;
  const Index packed = columns % SIZE ? 0 : columns;

  float squares = 0;
  for (Index i = threadIdx.x * SIZE; i < packed; i += THREADS * SIZE)
    for (const T value : unpack<T>(load(x + i)).at) squares += widen(value) * widen(value);
  for (Index i = packed + threadIdx.x; i < columns; i += THREADS)
    squares += widen(x[i]) * widen(x[i]);
  const float scale = rsqrtf(sum_across_block<THREADS>(squares) / columns + eps);

  for (Index i = threadIdx.x * SIZE; i < packed; i += THREADS * SIZE) {
    Pack<T> pack = unpack<T>(load(x + i));
    const Pack<T> weights = unpack<T>(load(weight + i));
#pragma unroll
    for (int k = 0; k < SIZE; ++k)
      pack.at[k] = narrow<T>(widen(pack.at[k]) * scale * widen(weights.at[k]));
    store(out + i, pack);
  }
  for (Index i = packed + threadIdx.x; i < columns; i += THREADS)
    out[i] = narrow<T>(widen(x[i]) * scale * widen(weight[i]));
}
