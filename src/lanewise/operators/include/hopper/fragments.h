// From wgmma's sums to memory. A fragment is an 8 x 8 matrix of 16-bit elements, one register
// wide: lane 4 r + q holds the pair 2 q and 2 q + 1 of row r.
#pragma once

#include "wgmma.h"

template <class T> __device__ inline unsigned narrow_pair(float first, float second) {
  unsigned pair;
  if constexpr (IS_HALF<T>)
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  else
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

template <class T, int SUMS>
__device__ inline void narrow_pairs(const float (&sums)[SUMS], unsigned (&pairs)[SUMS / 2]) {
#pragma unroll
  for (int i = 0; i < SUMS / 2; ++i) pairs[i] = narrow_pair<T>(sums[2 * i], sums[2 * i + 1]);
}

// Lanes 8 i to 8 i + 7 each give the place of one row of the i-th fragment.
template <bool TRANSPOSED> __device__ inline void store_fragments(void* lds, const unsigned* four) {
#define STMATRIX(HOW)                                                                        \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" HOW ".shared.b16 [%0], {%1, %2, %3, %4};" ::  \
                   "r"(lds_address(lds)), "r"(four[0]), "r"(four[1]), "r"(four[2]),          \
                   "r"(four[3])                                                              \
               : "memory")
  if constexpr (TRANSPOSED)
    STMATRIX(".trans");
  else
    STMATRIX("");
#undef STMATRIX
}

// Lane 4 r + q gets the whole of row r of the q-th fragment, which it can store as one pack.
__device__ inline uint4 whole_rows(unsigned a, unsigned b, unsigned c, unsigned d) {
  const auto trade = [](unsigned& low, unsigned& high, int distance) {
    const bool is_upper = threadIdx.x & distance;
    const unsigned got = __shfl_xor_sync(~0u, is_upper ? low : high, distance);
    low = is_upper ? got : low;
    high = is_upper ? high : got;
  };
  trade(a, b, 1), trade(c, d, 1), trade(a, c, 2), trade(b, d, 2);
  return {a, b, c, d};
}

// Stores a lane's sums into its two rows, which start on 16 bytes and have `columns` left, a
// multiple of 8. A row that is null is skipped.
template <class T, int SUMS>
__device__ inline void store_rows(const float (&sums)[SUMS], T* const (&rows)[2], int columns) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const auto fragment = [&](int column) {
      const int i = column / 2 + 2 * half;
      return i < SUMS ? narrow_pair<T>(sums[i % SUMS], sums[(i + 1) % SUMS]) : 0;
    };
#pragma unroll
    for (int first = 0; first < 2 * SUMS; first += 32) {
      const uint4 pack = whole_rows(fragment(first), fragment(first + 8), fragment(first + 16),
                                    fragment(first + 24));
      const int column = first + threadIdx.x % 4 * 8;
      if (rows[half] && column < min(columns, 2 * SUMS))
        *reinterpret_cast<uint4*>(rows[half] + column) = pack;
    }
  }
}

// Reads 16 rows of some boxes in LDS as wgmma's first operand.
template <int PAIRS, int BOXES, int ROWS>
__device__ inline void load_fragments(unsigned (&pairs)[PAIRS],
                                      const char (&boxes)[BOXES][ROWS][BOX_ROW_BYTES], int row) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int step = 0; step < PAIRS / 4; ++step) {
    const int offset = swizzled_offset(row + lane % 16, step % 4 * 2 + lane / 16);
    unsigned* four = pairs + 4 * step;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(four[0]), "=r"(four[1]), "=r"(four[2]), "=r"(four[3])
                 : "r"(lds_address(boxes[step / 4]) + offset)
                 : "memory");
  }
}
