// Ends a step: each sequence moves on one position, and takes its likeliest token there.

#include "early_start.h"
#include "exponentials.h"
#include "last_block.h"

constexpr int THREADS = 256;

// Ordered as torch.argmax would: by the logit, with NaN on top, and then the earlier token first.
using Rank = unsigned long long;
__device__ inline Rank rank_of(float logit, int token) {
  const unsigned bits = __float_as_uint(logit + 0.0f);  // which makes -0 into 0
  const unsigned height = logit != logit ? ~0u : bits >> 31 ? ~bits : bits | 1u << 31;
  return Rank(height) << 32 | ~unsigned(token);
}

// The blocks of row y share sequence y. `best` starts at zero and is left so. `history` is
// [sequence][capacity], in the host's memory.
__global__ void __launch_bounds__(THREADS)
    choose(const float* logits, const bool* banned, Rank* best, int* arrivals, int* positions,
           long long* tokens, int* history, int vocabulary, int capacity) {
  const int sequence = blockIdx.y;
  await_earlier_kernel();
  Rank rank = 0;
#pragma unroll 4
  for (int token = thread_in_grid(); token < vocabulary; token += threads_in_grid()) {
    const float logit = logits[Index(sequence) * vocabulary + token];
    rank = max(rank, rank_of(banned[token] ? minus_infinity() : logit, token));
  }
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) rank = max(rank, __shfl_xor(rank, distance));
  if (threadIdx.x % 32 == 0) atomicMax(best + sequence, rank);
  if (!arrives_last(arrivals + sequence, gridDim.x) || threadIdx.x != 0) return;

  const int token = ~unsigned(atomicExch(best + sequence, Rank(0)));
  tokens[sequence] = token;
  history[Index(sequence) * capacity + ++positions[sequence]] = token;
}
