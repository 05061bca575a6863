// Move 16 bytes for each lane at a time.
// Before: a load brings a lane 4 bytes, or 2, and too few bytes are in flight to keep DRAM busy.
// Now:    a row is whole aligned packs, with a few loose elements at either end.
// Watch:  a quarter or an eighth of the load instructions.

#include "../maxima.h"
#include "reduce.h"

constexpr int THREADS = 256;

template <class T>
__global__ void __launch_bounds__(THREADS) softmax(const T* x, T* out, Index rows, Index columns) {
  const Packing<T> row(x + blockIdx.x * columns, columns);
  out += blockIdx.x * columns;
  const Index loose = row.loose_element(threadIdx.x);
  const float loose_x = loose < columns ? widen(row.x[loose]) : minus_infinity();

  float max = fmaxf(LOWEST, loose_x);
  for (Index i = threadIdx.x; i < row.packs; i += THREADS)
    max = fmaxf(max, pack_max<T>(load(row.at(i))));
  max = max_across_block<THREADS>(max);

  float sum = expf(loose_x - max);
  for (Index i = threadIdx.x; i < row.packs; i += THREADS)
    for (const T value : unpack<T>(load(row.at(i))).at) sum += expf(widen(value) - max);
  const float scale = 1 / sum_across_block<THREADS>(sum);

  for (Index i = threadIdx.x; i < row.packs; i += THREADS) {
    Pack<T> pack = unpack<T>(load(row.at(i)));
    for (T& value : pack.at) value = narrow<T>(expf(widen(value) - max) * scale);
    store(out + (row.at(i) - row.x), pack);
  }
  if (loose < columns) out[loose] = narrow<T>(expf(loose_x - max) * scale);
}
