// Hopper's matrix instruction: a warp group adds a[64, 16] @ b[16, N] to sums in its registers.
//
// Warp w of the group holds rows 16 w to 16 w + 15. Lane 4 r + q holds, of each 8 columns, the
// pair 2 q and 2 q + 1 in rows r and r + 8: see `row_half` and `column_of`. The instruction is
// asynchronous, so the sums may be touched only after `wgmma_wait`.
#pragma once

#include "tma.h"
#include "wgmma_widths.h"

constexpr int WGMMA_M = 64;
constexpr int WGMMA_K = 16;

// Of a lane's i-th sum: 0 in row lane / 4 of its warp and 1 in the row 8 below; and its column.
__device__ constexpr int row_half(int i) { return i / 2 % 2; }
__device__ inline int column_of(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }

// Counting from the block's first warp.
__device__ inline int row_of(int half) {
  return threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + 8 * half;
}

// An operand in LDS, as the copy engine left it: boxes of BOX_ROWS rows, one after the other.
// ALONG_K says that k runs along a box's rows, and from one box into the next. If not, k runs down.
template <bool ALONG_K, int BOX_ROWS> struct LdsOperand {
  static constexpr int BOX_BYTES = BOX_ROWS * BOX_ROW_BYTES;
  unsigned start;  // in units of 16 bytes, like every field of a descriptor

  __device__ explicit LdsOperand(const void* lds) : start((lds_address(lds) & 0x3ffff) / 16) {}

  // The descriptor of the step-th 16 values of k.
  __device__ Index operator[](int step) const {
    const int offset_bytes =
        ALONG_K ? step / 4 * BOX_BYTES + step % 4 * 32 : step * WGMMA_K * BOX_ROW_BYTES;
    constexpr unsigned NEXT_BOX = BOX_BYTES / 16 << 16;
    constexpr Index NEXT_8_ROWS = Index(8 * BOX_ROW_BYTES / 16) << 32, SWIZZLED = Index(1) << 62;
    return SWIZZLED | NEXT_8_ROWS | (start + offset_bytes / 16 + NEXT_BOX);
  }
};

// Starts sums += a @ b over STEPS times 16 values of k. Without `adds`, the old sums are dropped.
template <class T, int STEPS, int SUMS, bool A_ALONG_K, int A_ROWS, bool B_ALONG_K, int B_ROWS>
__device__ inline void wgmma_start(float (&sums)[SUMS], LdsOperand<A_ALONG_K, A_ROWS> a,
                                   LdsOperand<B_ALONG_K, B_ROWS> b, bool adds) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int step = 0; step < STEPS; ++step)
    Wgmma<2 * SUMS>::template from_lds<T, !A_ALONG_K, !B_ALONG_K>(sums, a[step], b[step],
                                                                  adds || step);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// The same with `a` in registers, laid out as sums are, but with two elements in each.
template <class T, int STEPS, int SUMS, bool B_ALONG_K, int B_ROWS>
__device__ inline void wgmma_start(float (&sums)[SUMS], unsigned (&a)[4 * STEPS],
                                   LdsOperand<B_ALONG_K, B_ROWS> b, bool adds) {
#pragma unroll
  for (int i = 0; i < 4 * STEPS; ++i) asm volatile("" : "+r"(a[i]));  // written before the fence
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int step = 0; step < STEPS; ++step)
    Wgmma<2 * SUMS>::template from_registers<T, !B_ALONG_K>(sums, &a[4 * step], b[step],
                                                            adds || step);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits until only the latest RUNNING calls of `wgmma_start` may still be at work.
template <int RUNNING> __device__ inline void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(RUNNING) : "memory");
}

// The same, before `sums` are read: the compiler must not move a read above the wait.
template <int RUNNING, int SUMS> __device__ inline void wgmma_wait(float (&sums)[SUMS]) {
  wgmma_wait<RUNNING>();
#pragma unroll
  for (int i = 0; i < SUMS; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}
