// Joins the splits of the keys, a block for each row of the output, always in the same order.

#include "problem.h"
#include "runs.h"

constexpr int THREADS = 256;

// Four columns of a weighted sum of values, in units of the weight of `peak`.
struct Share {
  Run<float, 4> values;
  float peak, total;

  __device__ void add(const Share& other, const Problem& problem) {
    const float both = fmaxf(peak, other.peak);
    const float mine = problem.weight(peak, both), theirs = problem.weight(other.peak, both);
#pragma unroll
    for (int j = 0; j < 4; ++j) values.at[j] = values.at[j] * mine + other.values.at[j] * theirs;
    total = total * mine + other.total * theirs;
    peak = both;
  }
};

template <class T>
__global__ void __launch_bounds__(THREADS)
    merge(float* partials, T* out, Problem problem, int splits) {
  __shared__ Share shares_lds[THREADS];
  const int across = problem.head_size / 4, down = min(THREADS / across, splits);
  const int column = threadIdx.x % across * 4, first_split = threadIdx.x / across;

  Share share{{}, minus_infinity(), 0.0f};
  if (first_split < down) {
#pragma unroll 4
    for (int split = first_split; split < splits; split += down) {
      const float* partial = problem.partial(partials, blockIdx.x, split, splits);
      const Run<float, 2> sums = load_run<2>(partial + problem.head_size);
      share.add({load_run<4>(partial + column), sums.at[0], sums.at[1]}, problem);
    }
    shares_lds[threadIdx.x] = share;
  }
  __syncthreads();
  if (first_split > 0) return;

  for (int other = 1; other < down; ++other)
    share.add(shares_lds[other * across + threadIdx.x], problem);
#pragma unroll
  for (float& value : share.values.at) value *= inverse(share.total);
  store_run(out + Index(blockIdx.x) * problem.head_size + column,
            narrow_run<T, 4>(share.values.at));
}
