// Give each row a thread.
// Now:    it reads the row three times: for the maximum, for the sum, and for the result.
// Watch:  neighbouring lanes are a whole row apart, so every lane fetches a sector of its own.

#include "../maxima.h"

constexpr int THREADS = 64;
constexpr int ROWS_PER_BLOCK = 64;

template <class T>
__global__ void __launch_bounds__(THREADS) softmax(const T* x, T* out, Index rows, Index columns) {
  const Index row = thread_in_grid();
  if (row >= rows) return;
  x += row * columns;
  out += row * columns;

  // exp overflows above 88, so the maximum is taken off first. That changes no quotient.
  float max = LOWEST;
  for (Index i = 0; i < columns; ++i) max = fmaxf(max, widen(x[i]));

  float sum = 0;
  for (Index i = 0; i < columns; ++i) sum += expf(widen(x[i]) - max);

  for (Index i = 0; i < columns; ++i) out[i] = narrow<T>(expf(widen(x[i]) - max) / sum);
}
