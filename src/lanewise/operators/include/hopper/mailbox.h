// Summaries of a row that pass between the blocks of a cluster, through each other's LDS.
#pragma once

#include "../rows.h"
#include "barriers.h"

// Each wave sends its summary to every block, and a block goes on when all their bytes have landed.
// A cluster-wide barrier would do the same, but it waits for all of a thread's earlier stores.
// No block can end while a summary is on its way to it, since it needs them all.
template <class Operator, int BLOCKS> struct Mailbox {
  using Summary = typename Operator::Summary;

  Barrier landed;
  Summary summaries[BLOCKS * 32];

  // To be called before the row is loaded, so that the blocks meet while their loads are in flight.
  __device__ void open() {
    if (threadIdx.x == 0) {
      landed.init(1);
      landed.arrive_expecting(BLOCKS * (blockDim.x / 32) * sizeof(Summary));
      publish_barriers();
    }
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;");
  }

  __device__ Summary across_cluster(Summary own) {
    const Summary of_wave = Operator::template across<32>(own);
    const unsigned lane = threadIdx.x % 32, waves = blockDim.x / 32;
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");  // every mailbox is open
    if (lane < BLOCKS) send(of_wave, lane, blockIdx.x % BLOCKS * waves + threadIdx.x / 32);
    landed.wait(0);
    return gather<Operator, BLOCKS * 32>(summaries, BLOCKS * waves);
  }

 private:
  __device__ void send(Summary summary, int block, int slot) {
    const unsigned place = address_in_block(&summaries[slot], block);
    unsigned words[sizeof summary / 4];
    memcpy(words, &summary, sizeof summary);
#pragma unroll
    for (int k = 0; k < sizeof summary / 4; ++k)
      asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
                   :
                   : "r"(place + 4 * k), "r"(words[k]), "r"(address_in_block(&landed, block))
                   : "memory");
  }
};
