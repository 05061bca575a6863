// Find the maximum and the sum in one pass.
// Before: the sum must wait for the maximum, so a row is read three times.
// Now:    a thread sums against its maximum so far, and shrinks its sum whenever that rises.
// Watch:  a third fewer loads, which tells on the rows that are too long to stay in the cache.

#include "../maxima.h"
#include "reduce.h"

constexpr int THREADS = 256;

template <class T>
__global__ void __launch_bounds__(THREADS) softmax(const T* x, T* out, Index rows, Index columns) {
  const Packing<T> row(x + blockIdx.x * columns, columns);
  out += blockIdx.x * columns;
  const Index loose = row.loose_element(threadIdx.x);
  const float loose_x = loose < columns ? widen(row.x[loose]) : minus_infinity();

  float own_max = fmaxf(LOWEST, loose_x), sum = expf(loose_x - own_max);
  for (Index i = threadIdx.x; i < row.packs; i += THREADS) {
    const PackBits bits = load(row.at(i));
    const float risen = fmaxf(own_max, pack_max<T>(bits));
    sum *= expf(own_max - risen);
    own_max = risen;
    for (const T value : unpack<T>(bits).at) sum += expf(widen(value) - own_max);
  }
  const float max = max_across_block<THREADS>(own_max);
  const float scale = 1 / sum_across_block<THREADS>(sum * expf(own_max - max));

  for (Index i = threadIdx.x; i < row.packs; i += THREADS) {
    Pack<T> pack = unpack<T>(load(row.at(i)));
    for (T& value : pack.at) value = narrow<T>(expf(widen(value) - max) * scale);
    store(out + (row.at(i) - row.x), pack);
  }
  if (loose < columns) out[loose] = narrow<T>(expf(loose_x - max) * scale);
}
