// Turn the values on their way into LDS.
// Before: WMMA wants one column of the values in each lane, which takes a read for each element.
// Now:    the tile is stored column by column, once, and every wave reads it in packs.
// Watch:  an eighth of the LDS reads for the values, for four times the stores.
// Needs:  wmma

#include "heads.h"

constexpr int WAVES = 4;
constexpr int QUERIES = 64;

template <class T, int HEAD>
__global__ void __launch_bounds__(WAVES * WAVE)
    attention(const T* q, const T* k, const T* v, T* out, Problem problem) {
  constexpr int THREADS = WAVES * WAVE, STRIDE = HEAD + ROW_PADDING, KEYS = KEYS_FOR<HEAD>;
  constexpr int V_STRIDE = KEYS + ROW_PADDING;
  T* const q_lds = dynamic_lds<T>();
  T *const k_lds = q_lds + QUERIES * STRIDE, *const v_lds = k_lds + KEYS * STRIDE;
  const Head<T> head(q, k, v, out, problem);
  const int first = (gridDim.x - 1 - blockIdx.x) * QUERIES, row = wave_in_block() * SIDE;
  TileCopy<T, THREADS, QUERIES, HEAD, STRIDE>(head.q.from_row(first)).copy_down(q_lds);
  TileCopy<T, THREADS, KEYS, HEAD, STRIDE> k_copy(head.k);
  TileCopy<T, THREADS, KEYS, HEAD, V_STRIDE, true> v_copy(head.v);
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
      attended.template add<true>(as_left<T>(scores[0][part]), v_lds + part * SIDE, V_STRIDE);
    k_copy.finish_down(k_lds);
  }
  head.store(attended, first + row);
}
