// Summaries that pass between the blocks of a Hopper cluster, through each other's shared memory.
#pragma once

#include "rows.h"

// Each wave sends its summary to every block, and a block goes on when all their bytes have landed.
// A cluster-wide barrier would do the same, but it waits on all memory traffic and empties the L1.
// No block can end while a summary is on its way to it, since it needs them all.
template <class Operator, int BLOCKS> struct Mailbox {
  using Summary = typename Operator::Summary;
  static constexpr int WORDS = sizeof(Summary) / 4;

  unsigned long long landed;  // an mbarrier that counts bytes
  Summary summaries[BLOCKS * 32];

  // To be called before the row is loaded, so that the blocks meet while their loads are in flight.
  __device__ void open() {
    if (threadIdx.x == 0) {
      const unsigned bytes = BLOCKS * (blockDim.x / 32) * sizeof(Summary);
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;\n"
                   "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;\n"
                   "fence.mbarrier_init.release.cluster;" ::"r"(local(&landed)), "r"(bytes));
    }
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;");
  }

  __device__ Summary across_cluster(Summary own) {
    const Summary of_wave = Operator::template across<32>(own);
    const unsigned lane = threadIdx.x % 32, waves = blockDim.x / 32;
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");  // every mailbox is open
    if (lane < BLOCKS) {
      const unsigned wave = blockIdx.x % BLOCKS * waves + threadIdx.x / 32;
      const unsigned slot = in_block(lane, &summaries[wave]), counter = in_block(lane, &landed);
      unsigned words[WORDS];
      memcpy(words, &of_wave, sizeof words);
#pragma unroll
      for (int k = 0; k < WORDS; ++k)
        asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 "
                     "[%0], %1, [%2];" ::"r"(slot + 4 * k), "r"(words[k]), "r"(counter) : "memory");
    }
    for (unsigned is_full = 0; !is_full;)
      asm volatile("{ .reg .pred full;\n"
                   "mbarrier.try_wait.parity.shared::cta.b64 full, [%1], 0;\n"
                   "selp.u32 %0, 1, 0, full; }" : "=r"(is_full) : "r"(local(&landed)) : "memory");
    return gather<Operator, BLOCKS * 32>(summaries, BLOCKS * waves);
  }

 private:
  static __device__ unsigned local(const void* place) { return __cvta_generic_to_shared(place); }

  static __device__ unsigned in_block(unsigned block, const void* place) {
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(local(place)), "r"(block));
    return address;
  }
};
