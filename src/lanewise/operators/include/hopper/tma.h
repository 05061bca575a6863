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

// Where a box starts, from the dimension of stride 1 outwards. This is no int4, because CUDA 13.0
// leaves the fields that `flag ? int4{x, y} : int4{y, x}` omits undefined.
struct Corner {
  int x, y, z, w;

  __device__ Corner(int x, int y, int z = 0, int w = 0) : x(x), y(y), z(z), w(w) {}
};

// A tensor of four dimensions and the shape of its boxes, as tensor_maps.py encodes them. It must
// be a `const __grid_constant__` parameter.
struct alignas(64) TensorMap {
  char opaque[128];

  __device__ void prefetch() const { asm volatile("prefetch.tensormap [%0];" ::"l"(this)); }

  __device__ void load(void* lds, Barrier& full, Corner at,
                       unsigned long long policy = eviction_policy(false)) const {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
        " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(lds_address(lds)),
        "l"(this), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(lds_address(&full)), "l"(policy)
        : "memory");
  }

  // One read of L2 fills the same place, and tells the same barrier, in each block of the mask.
  __device__ void multicast(void* lds, Barrier& full, Corner at, unsigned short blocks,
                            unsigned long long policy = eviction_policy(false)) const {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3, %4, %5}], [%6], %7, %8;" ::"r"(
            lds_address(lds)),
        "l"(this), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(lds_address(&full)), "h"(blocks),
        "l"(policy)
        : "memory");
  }

  // What lies outside the tensor is dropped.
  __device__ void store(const void* lds, Corner at) const {
    asm volatile(
        "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];"
        "cp.async.bulk.commit_group;" ::"l"(this),
        "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(lds_address(lds))
        : "memory");
  }
};

// Lets the copy engine see what this thread wrote to LDS.
__device__ inline void publish_lds() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Waits until the stores that this thread started are done with their LDS.
__device__ inline void await_stores_read() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

// Rows of WIDTH elements in LDS, as boxes that lie side by side in the tensor.
template <int WIDTH, int ROWS> struct Boxes {
  static constexpr int COUNT = boxes_across(WIDTH);
  char at[COUNT][ROWS][BOX_ROW_BYTES];

  // The map's boxes have `rows` rows. `from` holds the three outer coordinates.
  __device__ void load(const TensorMap& map, Barrier& full, int rows, int3 from,
                       unsigned long long policy = eviction_policy(false)) {
    full.arrive_expecting(COUNT * rows * BOX_ROW_BYTES);
#pragma unroll
    for (int box = 0; box < COUNT; ++box)
      map.load(at[box], full, {box * BOX_WIDTH, from.x, from.y, from.z}, policy);
  }
};
