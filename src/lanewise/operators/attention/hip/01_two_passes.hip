// Give each query 32 lanes, which go over the keys twice.
// Now:    the first pass finds the largest score. The second makes each score again, and adds up
//         the values under their weights. No score is stored, so memory is linear in the length.
// Watch:  every key is read twice for every query, and every score takes five shuffles.

#include "heads.h"

constexpr int THREADS = 256;
constexpr int QUERIES = 8;

template <class T, int HEAD>
__global__ void __launch_bounds__(THREADS)
    attention(const T* q, const T* k, const T* v, T* out, Problem problem) {
  const Head<T> head(q, k, v, out, problem);
  const int query = blockIdx.x * QUERIES + threadIdx.x / 32;
  if (query >= problem.q_length) return;
  const Slice<HEAD> mine(head.q, query);
  const auto score = [&](int key) { return mine.dot(Slice<HEAD>(head.k, key)); };

  const int keys = problem.keys_seen(query);
  float peak = minus_infinity(), total = 0.0f;
  for (int key = 0; key < keys; ++key) peak = fmaxf(peak, score(key));

  Slice<HEAD> sum;
  for (int key = 0; key < keys; ++key) {
    const float weight = problem.weight(score(key), peak);
    total += weight;
    sum.add(weight, Slice<HEAD>(head.v, key));
  }
  sum.store(head.out_row(query), inverse(total), problem.head_size);
}
