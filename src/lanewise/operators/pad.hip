// Copies a view into dense rows that are whole packs, and fills the end of each with zeros.

#include "runs.h"
#include "walk.h"

constexpr int THREADS = 256;
constexpr int PACKS_PER_THREAD = 2;

// `rows` leads to the first element of each row, whose `columns` elements are `step` apart.
template <class T, int RANK>
__global__ void __launch_bounds__(THREADS)
    pad(const T* source, T* target, Index packs, Index columns, Index step, Walk<RANK> rows) {
  constexpr int SIZE = Pack<T>::SIZE;
  const Index packs_per_row = (columns + SIZE - 1) / SIZE;
  // Like a walk's offsets, these count from the lowest element, and NumPy's steps may go down.
  if (step < 0) source -= (columns - 1) * step;
  const Index first = Index(blockIdx.x) * THREADS * PACKS_PER_THREAD + threadIdx.x;

  // A lane's loads fall in the same sectors, so L1 serves all but the first.
  Run<Run<T, 1>, SIZE> loaded[PACKS_PER_THREAD];
#pragma unroll
  for (int i = 0; i < PACKS_PER_THREAD; ++i) {
    const Index pack = first + i * THREADS < packs ? first + i * THREADS : packs - 1;
    const Index row = pack / packs_per_row, column = (pack - row * packs_per_row) * SIZE;
    const int count = columns - column < SIZE ? columns - column : SIZE;
    const T* const start = source + (rows.offset(row) + column * step);
#pragma unroll
    for (int j = 0; j < SIZE; ++j) loaded[i].at[j] = load_run<1>(start + j * step, j < count);
  }
#pragma unroll
  for (int i = 0; i < PACKS_PER_THREAD; ++i)
    if (first + i * THREADS < packs)
      store_run(target + (first + i * THREADS) * SIZE, same_bits<Run<T, SIZE>>(loaded[i]));
}
