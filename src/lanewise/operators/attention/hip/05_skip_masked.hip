// Leave out the keys that the mask hides.
// Before: every tile of scores is made and then masked, also above the diagonal.
// Now:    a block stops at its last query's last key, and masks only the tiles on the edge. The
//         blocks with the most keys start first, so that the short ones fill the gaps at the end.
// Watch:  under a causal mask, half the loads and products. The matrix cores wait for each tile.

#include "heads.h"

constexpr int WAVES = 4;
constexpr int QUERIES = 64;

template <class T, int HEAD>
__global__ void __launch_bounds__(WAVES * WAVE)
    attention(const T* q, const T* k, const T* v, T* out, Problem problem) {
  constexpr int THREADS = WAVES * WAVE, STRIDE = HEAD + ROW_PADDING, KEYS = KEYS_FOR<HEAD>;
  T* const q_lds = dynamic_lds<T>();
  T *const k_lds = q_lds + QUERIES * STRIDE, *const v_lds = k_lds + KEYS * STRIDE;
  const Head<T> head(q, k, v, out, problem);
  const int first = (gridDim.x - 1 - blockIdx.x) * QUERIES, row = wave_in_block() * SIDE;
  TileCopy<T, THREADS, QUERIES, HEAD, STRIDE>(head.q.from_row(first)).copy_down(q_lds);
  TileCopy<T, THREADS, KEYS, HEAD, STRIDE> k_copy(head.k), v_copy(head.v);

  Attended<HEAD> attended(problem, first + row);
  const int seen_by_all = problem.keys_seen(first + row);
  const int seen_by_any = problem.keys_seen(first + QUERIES - 1);
  for (int key = 0; key < seen_by_any; key += KEYS) {
    k_copy.copy_down(k_lds), v_copy.copy_down(v_lds);
    await_tiles<0>();
    __syncthreads();  // each wave reads what all threads wrote

    Sums scores[1][KEYS / SIDE] = {};
#pragma unroll
    for (int d = 0; d < HEAD; d += SIDE)
      multiply_tiles<true, true>(scores, q_lds + row * STRIDE + d, STRIDE, k_lds + d, STRIDE);
    if (key + KEYS > seen_by_all) attended.mask(scores[0], key);
    attended.weigh(scores[0], problem);
#pragma unroll
    for (int part = 0; part < KEYS / SIDE; ++part)
      attended.add(as_left<T>(scores[0][part]), v_lds + part * SIDE * STRIDE, STRIDE);
    __syncthreads();  // the next round overwrites what others may still be reading
  }
  head.store(attended, first + row);
}
