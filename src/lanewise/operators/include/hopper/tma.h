// The copy engine (TMA): one thread asks for a box of a tensor, and it appears in LDS.
//
// A box is 64 elements wide, which is 128 bytes. The engine swizzles the 16-byte packs of each
// row, as wgmma expects, and writes zeros for whatever lies outside the tensor.
#pragma once

#include "barriers.h"

constexpr int BOX_WIDTH = 64;
constexpr int BOX_ROW_BYTES = 128;

__host__ __device__ constexpr int boxes_across(int width) {
  return (width + BOX_WIDTH - 1) / BOX_WIDTH;
}

// Where the swizzle puts a pack of a box.
__device__ inline int swizzled_offset(int row, int pack) {
  return row * BOX_ROW_BYTES + (pack ^ row % 8) * 16;
}

// Which of L2's lines go first. Data that is read only once should not push out the rest.
__device__ inline unsigned long long eviction_policy(bool read_once) {
  unsigned long long policy;
  if (read_once)
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  else
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(policy));
  return policy;
}

// A tensor of four dimensions and the shape of its boxes, as tensor_maps.py encodes them. It must
// be a `const __grid_constant__` parameter. Coordinates start with the dimension of stride 1.
struct alignas(64) TensorMap {
  char opaque[128];

  __device__ void prefetch() const { asm volatile("prefetch.tensormap [%0];" ::"l"(this)); }

  __device__ void load(void* lds, Barrier& full, int4 at,
                       unsigned long long policy = eviction_policy(false)) const {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
        " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(lds_address(lds)),
        "l"(this), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(lds_address(&full)), "l"(policy)
        : "memory");
  }

  // One read of L2 fills the same place, and tells the same barrier, in each block of the mask.
  __device__ void multicast(void* lds, Barrier& full, int4 at, unsigned short blocks,
                            unsigned long long policy = eviction_policy(false)) const {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3, %4, %5}], [%6], %7, %8;" ::"r"(
            lds_address(lds)),
        "l"(this), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(lds_address(&full)), "h"(blocks),
        "l"(policy)
        : "memory");
  }
};
