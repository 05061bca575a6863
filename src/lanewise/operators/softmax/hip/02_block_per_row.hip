// Give each row a block.
// Before: every lane fetches a sector of its own, and there are only as many threads as rows.
// Now:    neighbouring lanes take neighbouring columns, and then pool their maxima and their sums.
// Watch:  sectors for each request fall to the least; the three reads become the limit.

#include "../maxima.h"
#include "reduce.h"

constexpr int THREADS = 256;

template <class T>
__global__ void __launch_bounds__(THREADS) softmax(const T* x, T* out, Index rows, Index columns) {
  x += blockIdx.x * columns;
  out += blockIdx.x * columns;

  float max = LOWEST;
  for (Index i = threadIdx.x; i < columns; i += THREADS) max = fmaxf(max, widen(x[i]));
  max = max_across_block<THREADS>(max);

  float sum = 0;
  for (Index i = threadIdx.x; i < columns; i += THREADS) sum += expf(widen(x[i]) - max);
  const float scale = 1 / sum_across_block<THREADS>(sum);

  for (Index i = threadIdx.x; i < columns; i += THREADS)
    out[i] = narrow<T>(expf(widen(x[i]) - max) * scale);
}
