// Make both products on the matrix cores.
// Before: an instruction makes one product for each lane.
// Now:    a wave takes 16 queries. Their scores come out in registers, become weights there
//         (online.h), and go straight back in as an operand: WMMA, MFMA or mma.sync, by the chip.
// Watch:  arithmetic all but vanishes. Under a causal mask, half of it is still thrown away.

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
  const int first = blockIdx.x * QUERIES, row = wave_in_block() * SIDE;
  TileCopy<T, THREADS, QUERIES, HEAD, STRIDE>(head.q.from_row(first)).copy_down(q_lds);
  TileCopy<T, THREADS, KEYS, HEAD, STRIDE> k_copy(head.k), v_copy(head.v);

  Attended<HEAD> attended(problem, first + row);
  for (int key = 0; key < problem.kv_length; key += KEYS) {
    k_copy.copy_down(k_lds), v_copy.copy_down(v_lds);
    await_tiles<0>();
    __syncthreads();  // each wave reads what all threads wrote

    Sums scores[1][KEYS / SIDE] = {};
#pragma unroll
    for (int d = 0; d < HEAD; d += SIDE)
      multiply_tiles<true, true>(scores, q_lds + row * STRIDE + d, STRIDE, k_lds + d, STRIDE);
    attended.mask(scores[0], key);
    attended.weigh(scores[0], problem);
#pragma unroll
    for (int part = 0; part < KEYS / SIDE; ++part)
      attended.add(as_left<T>(scores[0][part]), v_lds + part * SIDE * STRIDE, STRIDE);
    __syncthreads();  // the next round overwrites what others may still be reading
  }
  head.store(attended, first + row);
}
