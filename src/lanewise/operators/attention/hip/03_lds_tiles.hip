// Share tiles of keys and values in LDS.
// Before: each query reads all keys and values from global memory, and takes one key at a time.
// Now:    16 queries share each tile of 32 keys. A lane makes one whole score, so the shuffles and
//         exponentials that served one key serve 32.
// Watch:  global requests all but vanish; LDS reads become the limit.

#include "heads.h"

constexpr int THREADS = 512;
constexpr int QUERIES = 16;
constexpr int KEYS = 32;

template <class T, int HEAD>
__global__ void __launch_bounds__(THREADS)
    attention(const T* q, const T* k, const T* v, T* out, Problem problem) {
  constexpr int STRIDE = HEAD + ROW_PADDING, PACK = Pack<T>::SIZE;
  alignas(16) __shared__ T q_lds[QUERIES * STRIDE], k_lds[KEYS * STRIDE], v_lds[KEYS * STRIDE];
  const Head<T> head(q, k, v, out, problem);
  const int first = blockIdx.x * QUERIES, row = threadIdx.x / 32, lane = threadIdx.x % 32;
  TileCopy<T, THREADS, QUERIES, HEAD, STRIDE>(head.q.from_row(first)).copy_down(q_lds);
  TileCopy<T, THREADS, KEYS, HEAD, STRIDE> k_copy(head.k), v_copy(head.v);

  float peak = minus_infinity(), total = 0.0f;
  Slice<HEAD> sum;
  for (int key = 0; key < problem.kv_length; key += KEYS) {
    k_copy.copy_down(k_lds), v_copy.copy_down(v_lds);
    await_tiles<0>();
    __syncthreads();  // each query reads what all threads wrote

    float score = 0.0f;
#pragma unroll 4
    for (int d = 0; d < HEAD; d += PACK) {
      const Run<T, PACK> ours = load_run<PACK>(q_lds + row * STRIDE + d);
      const Run<T, PACK> theirs = load_run<PACK>(k_lds + lane * STRIDE + d);
#pragma unroll
      for (int i = 0; i < PACK; ++i) score += widen(ours.at[i]) * widen(theirs.at[i]);
    }
    if (key + lane >= problem.keys_seen(first + row)) score = minus_infinity();

    const float new_peak = fmaxf(peak, lanes_max<32>(score));
    const float shrink = problem.weight(peak, new_peak), weight = problem.weight(score, new_peak);
    peak = new_peak;
    total = total * shrink + lanes_sum<32>(weight);
    sum.scale(shrink);
#pragma unroll 4
    for (int i = 0; i < KEYS; ++i)
      sum.add(__shfl(weight, i, 32), Slice<HEAD>(Window<T>{v_lds, STRIDE, KEYS, HEAD}, i));
    __syncthreads();  // the next round overwrites what others may still be reading
  }
  if (first + row < problem.q_length)
    sum.store(head.out_row(first + row), inverse(total), problem.head_size);
}
