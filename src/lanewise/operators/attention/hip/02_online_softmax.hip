// Go over the keys once.
// Before: the weights wait for the largest score, which takes a pass of its own.
// Now:    they are taken against the largest so far. A larger one shrinks what has been summed.
// Watch:  a third fewer loads and half the shuffles, for one more exponential a key.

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

  const int keys = problem.keys_seen(query);
  float peak = minus_infinity(), total = 0.0f;
  Slice<HEAD> sum;
  for (int key = 0; key < keys; ++key) {
    const float score = mine.dot(Slice<HEAD>(head.k, key)), new_peak = fmaxf(peak, score);
    const float shrink = problem.weight(peak, new_peak), weight = problem.weight(score, new_peak);
    peak = new_peak;
    total = total * shrink + weight;
    sum.scale(shrink);
    sum.add(weight, Slice<HEAD>(head.v, key));
  }
  sum.store(head.out_row(query), inverse(total), problem.head_size);
}
