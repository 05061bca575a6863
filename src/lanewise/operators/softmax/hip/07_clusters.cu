// Keep a long row in the registers of a cluster of blocks.
// Before: the parts of a long row meet in memory between two launches, so the row is read twice.
// Now:    they meet in each other's shared memory, and every block still holds what it read.
// Watch:  a third less DRAM traffic on long rows, and one launch. Others go to the rungs below.
// Needs:  hopper

#include "../softmax.h"
#include "hopper/mailbox.h"

template <class T, int BLOCKS, int RANK, int THREADS, int... SHARE>
__global__ void __cluster_dims__(BLOCKS) __launch_bounds__(THREADS)
    in_cluster(const T* x, const T* weight, T* out, Rows<RANK> rows) {
  __shared__ Mailbox<Softmax<T>, BLOCKS> mailbox;
  mailbox.open();
  const unsigned row = blockIdx.x / BLOCKS, member = blockIdx.x % BLOCKS * blockDim.x + threadIdx.x;
  Share<Softmax<T>, T, SHARE...> share(x, weight, out, rows, row, member);
  const auto own = Softmax<T>::summarize(share);
  share.finish(mailbox.across_cluster(own), rows);
}
