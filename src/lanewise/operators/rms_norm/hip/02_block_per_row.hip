// Give each row a block.
// Before: every lane fetches a sector of its own, and there are only as many threads as rows.
// Now:    neighbouring lanes take neighbouring columns, and then pool their sums.
// Watch:  sectors for each request fall to the least.

#include "reduce.h"

constexpr int THREADS = 256;

template <class T>
__global__ void __launch_bounds__(THREADS)
    rms_norm(const T* x, const T* weight, T* out, Index rows, Index columns, float eps) {
  x += blockIdx.x * columns;
  out += blockIdx.x * columns;

  float squares = 0;
  for (Index i = threadIdx.x; i < columns; i += THREADS) squares += widen(x[i]) * widen(x[i]);
  const float scale = rsqrtf(sum_across_block<THREADS>(squares) / columns + eps);

  for (Index i = threadIdx.x; i < columns; i += THREADS)
    out[i] = narrow<T>(widen(x[i]) * scale * widen(weight[i]));
}
