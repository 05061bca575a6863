// Keep the row in registers between the two passes.
// Before: a row is read twice, and a block of a fixed size takes it, however short it is.
// Now:    a team of just enough threads reads it once. Short rows share a block, or even a wave.
// Watch:  loads halve. A row too long for one block's registers is left to the rung below.

#include "../softmax.h"

// blockDim.x threads to a row, and blockDim.y rows to a block.
template <class T, int RANK, int THREADS, int... SHARE>
__global__ void __launch_bounds__(THREADS)
    in_block(const T* x, const T* weight, T* out, Rows<RANK> rows) {
  using Held = Share<Softmax<T>, T, SHARE...>;
  const Index row = Index(blockIdx.x) * blockDim.y + threadIdx.y;
  Held share(x, weight, out, rows, row, threadIdx.x);
  const auto own = Softmax<T>::summarize(share);
  share.finish(across_team<Softmax<T>, Held::LANES>(own), rows);
}
