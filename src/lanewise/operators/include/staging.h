// Copies tiles from global memory to LDS while the block computes on earlier ones.
//
// NVIDIA chips from sm_80 on copy asynchronously, past the registers. On the others a thread loads
// its share into registers and stores it later. One loop serves both:
//
//   start() a later tile; compute on this one; finish(); await_tiles(); __syncthreads()
#pragma once

#include "runs.h"

#if !defined(__clang__) && __CUDA_ARCH__ >= 800
constexpr bool HAS_ASYNC_COPIES = true;

// To `offset` elements past `lds`. Hiding that address makes the compiler keep the two apart, and
// then a constant offset costs no instruction.
template <int BYTES, class T>
__device__ inline void copy_async(T* lds, int offset, const T* source, bool wanted) {
  unsigned target = __cvta_generic_to_shared(lds);
  asm("" : "+r"(target));
  target += offset * sizeof(T);
  if constexpr (BYTES == 16)
    asm volatile("{ .reg .pred zeros; setp.eq.u32 zeros, %2, 0;"
                 "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, zeros; }" ::"r"(target),
                 "l"(source), "r"(unsigned(wanted)));
  else
    asm volatile("{ .reg .pred zeros; setp.eq.u32 zeros, %2, 0;"
                 "cp.async.ca.shared.global.L2::128B [%0], [%1], %3, zeros; }" ::"r"(target),
                 "l"(source), "r"(unsigned(wanted)), "n"(BYTES));
}

// Closes the group of copies that were started since the last call.
__device__ inline void close_tile() { asm volatile("cp.async.commit_group;"); }

// Waits for this thread's share of all groups but the latest PENDING.
template <int PENDING> __device__ inline void await_tiles() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}
#else
constexpr bool HAS_ASYNC_COPIES = false;
template <int BYTES, class T> __device__ void copy_async(T*, int, const T*, bool);
__device__ inline void close_tile() {}
template <int PENDING> __device__ inline void await_tiles() {}
#endif

template <class T> __device__ inline T* dynamic_lds() {
  extern __shared__ PackBits packs_lds[];
  return reinterpret_cast<T*>(packs_lds);
}

// What is left of a matrix from one corner on. Whatever lies outside it is copied as zeros.
template <class T> struct Window {
  const T* corner;
  Index stride;
  int rows, columns;

  __device__ Window from_row(int row) const {
    return {corner + row * stride, stride, rows - row, columns};
  }
};

// A thread's share of a ROWS x COLUMNS tile, in pieces of WIDTH neighbouring elements. A piece that
// starts inside the window is copied whole. In LDS the rows, or else if TRANSPOSED the columns,
// are LDS_STRIDE elements apart.
template <class T, int THREADS, int ROWS, int COLUMNS, int LDS_STRIDE, int WIDTH = Pack<T>::SIZE,
          bool TRANSPOSED = false>
struct TileCopy {
  static constexpr int PER_ROW = COLUMNS / WIDTH;
  // With 8 threads along a row and rows of LDS padded by 4, a transposing store has no conflicts.
  static constexpr int MOST_ACROSS = TRANSPOSED ? 8 : 32;
  static constexpr int ACROSS = PER_ROW % MOST_ACROSS ? PER_ROW & -PER_ROW : MOST_ACROSS;
  static constexpr int DOWN = THREADS / ACROSS;
  static constexpr int PIECES = (ROWS + DOWN - 1) / DOWN * (PER_ROW / ACROSS);
  static constexpr int BYTES = WIDTH * sizeof(T);
  static constexpr bool IS_ASYNC = HAS_ASYNC_COPIES && BYTES >= 4;
  static_assert(WIDTH == 1 || !TRANSPOSED);

  // The window from this thread's first piece on.
  Window<T> mine;
  Run<T, WIDTH> held[PIECES];

  __device__ explicit TileCopy(const Window<T>& window)
      : mine{window.corner + row() * window.stride + column(), window.stride,
             window.rows - row(), window.columns - column()} {}

  __device__ void move_down() { mine.corner += ROWS * mine.stride, mine.rows -= ROWS; }
  __device__ void move_right() { mine.corner += COLUMNS, mine.columns -= COLUMNS; }

  // Starts the `part`-th of `parts` equal parts, so that a caller can spread them over its work.
  __device__ void start(T* lds, int part = 0, int parts = 1) {
    T* const first = lds + place(row(), column());
#pragma unroll
    for (int piece = 0; piece < PIECES; ++piece) {
      if (piece * parts / PIECES != part || !exists(piece)) continue;
      const T* source = mine.corner + down(piece) * mine.stride + across(piece);
      const bool is_inside = down(piece) < mine.rows && across(piece) < mine.columns;
      if constexpr (IS_ASYNC) copy_async<BYTES>(first, offset(piece), source, is_inside);
      else held[piece] = load_run<WIDTH>(source, is_inside);
    }
  }

  __device__ void finish(T* lds) const {
    if constexpr (!IS_ASYNC) {
      T* const first = lds + place(row(), column());
#pragma unroll
      for (int piece = 0; piece < PIECES; ++piece)
        if (exists(piece)) store_run(first + offset(piece), held[piece]);
    }
  }

  // For a tile that is a group of its own, with the next one below it.
  __device__ void finish_down(T* lds) { finish(lds), close_tile(), move_down(); }
  __device__ void copy_down(T* lds) { start(lds), finish_down(lds); }

 private:
  __device__ static int down(int piece) { return piece / (PER_ROW / ACROSS) * DOWN; }
  __device__ static int across(int piece) { return piece % (PER_ROW / ACROSS) * ACROSS * WIDTH; }
  __device__ static int row() { return threadIdx.x / ACROSS; }
  __device__ static int column() { return threadIdx.x % ACROSS * WIDTH; }
  __device__ static bool exists(int piece) {
    return ROWS % DOWN == 0 || row() + down(piece) < ROWS;
  }
  __device__ static int place(int row, int column) {
    return TRANSPOSED ? column * LDS_STRIDE + row : row * LDS_STRIDE + column;
  }
  __device__ static int offset(int piece) { return place(down(piece), across(piece)); }
};
