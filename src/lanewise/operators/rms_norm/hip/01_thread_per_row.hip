// Give each row a thread.
// Now:    it reads the row twice: for the sum of the squares, and for the result.
// Watch:  neighbouring lanes are a whole row apart, so every lane fetches a sector of its own.

#include "elements.h"

constexpr int THREADS = 64;
constexpr int ROWS_PER_BLOCK = 64;

template <class T>
__global__ void __launch_bounds__(THREADS)
    rms_norm(const T* x, const T* weight, T* out, Index rows, Index columns, float eps) {
  const Index row = thread_in_grid();
  if (row >= rows) return;
  x += row * columns;
  out += row * columns;

  float squares = 0;
  for (Index i = 0; i < columns; ++i) squares += widen(x[i]) * widen(x[i]);
  const float scale = rsqrtf(squares / columns + eps);

  for (Index i = 0; i < columns; ++i) out[i] = narrow<T>(widen(x[i]) * scale * widen(weight[i]));
}
