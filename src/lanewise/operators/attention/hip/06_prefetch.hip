// Fetch one tile while the other is multiplied.
// Before: a block loads keys and values, waits for both, and multiplies.
// Now:    the values arrive while the scores are made, and the next keys while the values are
//         summed. That takes no more LDS and no more barriers.
// Watch:  the same counts, but no wait for global memory.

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
  k_copy.copy_down(k_lds);

  Attended<HEAD> attended(problem, first + row);
  const int seen_by_all = problem.keys_seen(first + row);
  const int seen_by_any = problem.keys_seen(first + QUERIES - 1);
  for (int key = 0; key < seen_by_any; key += KEYS) {
    await_tiles<0>();
    __syncthreads();  // the keys are whole, and the values before them have been read
    v_copy.start(v_lds);
    Sums scores[1][KEYS / SIDE] = {};
#pragma unroll
    for (int d = 0; d < HEAD; d += SIDE)
      multiply_tiles<true, true>(scores, q_lds + row * STRIDE + d, STRIDE, k_lds + d, STRIDE);
    if (key + KEYS > seen_by_all) attended.mask(scores[0], key);
    attended.weigh(scores[0], problem);
    v_copy.finish_down(v_lds);

    await_tiles<0>();
    __syncthreads();  // the values are whole, and the keys have been read
    k_copy.start(k_lds);
#pragma unroll
    for (int part = 0; part < KEYS / SIDE; ++part)
      attended.add(as_left<T>(scores[0][part]), v_lds + part * SIDE * STRIDE, STRIDE);
    k_copy.finish_down(k_lds);
  }
  head.store(attended, first + row);
}
