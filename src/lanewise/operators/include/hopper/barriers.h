// How Hopper's warps, blocks and copy engine wait for each other.
#pragma once

#include "../elements.h"

constexpr int GROUP_THREADS = 128;  // a warp group: the four warps that issue a wgmma together

__device__ inline unsigned lds_address(const void* lds) { return __cvta_generic_to_shared(lds); }

// The same place in the LDS of another block of the cluster.
__device__ inline unsigned address_in_block(const void* lds, int block) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(lds_address(lds)), "r"(block));
  return address;
}

// Waits for every thread of the cluster that has not exited.
__device__ inline void cluster_sync() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// The same, but it does not wait for this thread's stores to be seen.
__device__ inline void cluster_meet() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// Barrier 0 is that of __syncthreads. The others may count fewer threads than the block has.
__device__ inline void named_sync(int name, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}
__device__ inline void named_arrive(int name, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

// Through a shuffle, so that the compiler knows that all lanes agree and uses a uniform register.
__device__ inline int warp_in_block() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

// A warp group that only starts copies hands its registers to those that multiply.
template <int REGISTERS> __device__ inline void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}
template <int REGISTERS> __device__ inline void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

// An mbarrier in LDS. A phase ends when all its arrivals, and all the bytes they promised, are in.
struct Barrier {
  unsigned long long state;

  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(lds_address(this)), "r"(arrivals));
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(lds_address(this)) : "memory");
  }
  __device__ void arrive_in_block(int block) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(address_in_block(this, block))
                 : "memory");
  }
  __device__ void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(lds_address(this)),
                 "r"(bytes)
                 : "memory");
  }
  // Phases are told apart by their parity. The one before the first counts as odd, and as ended.
  __device__ void wait(int parity) {
    asm volatile(
        "{ .reg .pred ended;\n"
        "again: mbarrier.try_wait.parity.shared.b64 ended, [%0], %1;\n"
        "@!ended bra again; }" ::"r"(lds_address(this)),
        "r"(parity)
        : "memory");
  }
};

// Lets the copy engine and the cluster see new barriers.
__device__ inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// Every thread calls this before it uses them. BLOCKS of the cluster signal to each other.
template <int BLOCKS> __device__ inline void await_barriers() {
  if constexpr (BLOCKS > 1)
    cluster_meet();
  else
    named_sync(0, blockDim.x);
}

// A place in a ring of slots, which the producer and each consumer go round at their own pace.
template <int SLOTS> struct Cursor {
  int slot = 0, parity = 0;

  __device__ void advance() {
    if (++slot == SLOTS) slot = 0, parity ^= 1;
  }
};

template <int SLOTS> struct Ring {
  Barrier full[SLOTS], empty[SLOTS];

  __device__ void init(int consumers) {
    for (int slot = 0; slot < SLOTS; ++slot) full[slot].init(1), empty[slot].init(consumers);
  }
  __device__ void wait_empty(Cursor<SLOTS> at) { empty[at.slot].wait(at.parity ^ 1); }
  __device__ void wait_full(Cursor<SLOTS> at) { full[at.slot].wait(at.parity); }
};
