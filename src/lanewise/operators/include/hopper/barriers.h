// How Hopper's warps, blocks and copy engine wait for each other.
#pragma once

#include "../elements.h"

constexpr int GROUP_THREADS = 128;  // a warp group: the four warps that issue a wgmma together

__device__ inline unsigned lds_address(const void* lds) { return __cvta_generic_to_shared(lds); }

#define SPECIAL_REGISTER(function, name)              \
  __device__ inline int function() {                  \
    int value;                                        \
    asm("mov.u32 %0, %%" name ";" : "=r"(value));     \
    return value;                                     \
  }
SPECIAL_REGISTER(cluster_rank, "cluster_ctarank")
SPECIAL_REGISTER(x_in_cluster, "cluster_ctaid.x")
SPECIAL_REGISTER(cluster_in_grid, "clusterid.x")
SPECIAL_REGISTER(clusters_in_grid, "nclusterid.x")
#undef SPECIAL_REGISTER

// The same place in the LDS of another block of the cluster.
__device__ inline unsigned address_in_block(const void* lds, int block) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(lds_address(lds)), "r"(block));
  return address;
}

__device__ inline float4 load_from_block(const float* lds, int block) {
  float4 four;
  asm volatile("ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(four.x), "=f"(four.y), "=f"(four.z), "=f"(four.w)
               : "r"(address_in_block(lds, block)));
  return four;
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

// True in one lane. Unlike `lane == 0`, it tells the compiler that no two lanes can differ.
__device__ inline bool is_elected() {
  int elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.b32 %0, 1, 0, one; }"
               : "=r"(elected));
  return elected;
}

// The warp group that only starts copies hands its registers to the WARPS that multiply, of which
// each of a multiprocessor's BLOCKS has as many. A lone group has all that it can use already.
template <int WARPS, int BLOCKS = 1> __device__ inline void shrink_registers() {
  if constexpr (WARPS * BLOCKS > 4)
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(WARPS <= 8 ? 40 : 32));
}
template <int WARPS, int BLOCKS = 1> __device__ inline void grow_registers() {
  constexpr int REGISTERS = WARPS == 4 ? 216 : WARPS == 8 ? 232 : WARPS == 12 ? 160 : 112;
  if constexpr (WARPS * BLOCKS > 4)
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

// Every thread calls this before it uses them.
__device__ inline void await_barriers(bool in_whole_cluster) {
  if (in_whole_cluster)
    cluster_meet();
  else
    named_sync(0, blockDim.x);
}

// A place in a ring of slots, which the producer and each consumer go round at their own pace.
struct Cursor {
  int slot = 0, parity = 0;

  __device__ void advance(int slots) {
    if (++slot == slots) slot = 0, parity ^= 1;
  }
};

template <int SLOTS> struct Ring {
  Barrier full[SLOTS], empty[SLOTS];

  __device__ void init(int consumers) {
    for (int slot = 0; slot < SLOTS; ++slot) full[slot].init(1), empty[slot].init(consumers);
  }
  __device__ void wait_empty(Cursor at) { empty[at.slot].wait(at.parity ^ 1); }
  __device__ void wait_full(Cursor at) { full[at.slot].wait(at.parity); }
};
