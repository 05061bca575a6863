// Copies up to three views into dense rows that are whole packs, and fills the end of each row with
// zeros. One launch takes them all, because a launch costs the host more than a short copy takes.

#include "runs.h"
#include "walk.h"

constexpr int THREADS = 256;
constexpr int PACKS_PER_THREAD = 2;

// `rows` leads to the first element of each row, whose `columns` elements are `step` apart.
template <int RANK> struct Copy {
  Index first_block, first_target_pack, packs, columns, step;
  Walk<RANK> rows;
};

template <class T, int RANK>
__device__ inline void pad_one(const T* source, T* target, const Copy<RANK>& copy) {
  constexpr int SIZE = Pack<T>::SIZE;
  const Index packs = copy.packs, columns = copy.columns, step = copy.step;
  const Index packs_per_row = (columns + SIZE - 1) / SIZE;
  // Like a walk's offsets, these count from the lowest element, and NumPy's steps may go down.
  if (step < 0) source -= (columns - 1) * step;
  target += copy.first_target_pack * SIZE;
  const Index first = (blockIdx.x - copy.first_block) * THREADS * PACKS_PER_THREAD + threadIdx.x;

  // A lane's loads fall in the same sectors, so L1 serves all but the first.
  Run<Run<T, 1>, SIZE> loaded[PACKS_PER_THREAD];
#pragma unroll
  for (int i = 0; i < PACKS_PER_THREAD; ++i) {
    const Index pack = first + i * THREADS < packs ? first + i * THREADS : packs - 1;
    const Index row = pack / packs_per_row, column = (pack - row * packs_per_row) * SIZE;
    const int count = columns - column < SIZE ? columns - column : SIZE;
    const T* const start = source + (copy.rows.offset(row) + column * step);
#pragma unroll
    for (int j = 0; j < SIZE; ++j) loaded[i].at[j] = load_run<1>(start + j * step, j < count);
  }
#pragma unroll
  for (int i = 0; i < PACKS_PER_THREAD; ++i)
    if (first + i * THREADS < packs)
      store_run(target + (first + i * THREADS) * SIZE, same_bits<Run<T, SIZE>>(loaded[i]));
}

// An array that needs no copy has no blocks.
template <class T, int RANK>
__global__ void __launch_bounds__(THREADS) pad(const T* a, const T* b, const T* c, T* target,
                                               Copy<RANK> of_a, Copy<RANK> of_b, Copy<RANK> of_c) {
  if (blockIdx.x < of_b.first_block) pad_one(a, target, of_a);
  else if (blockIdx.x < of_c.first_block) pad_one(b, target, of_b);
  else pad_one(c, target, of_c);
}
