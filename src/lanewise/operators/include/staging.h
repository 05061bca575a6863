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

// How threads share a tile in pieces of WIDTH neighbouring elements. A thread's first piece is at
// row() and column(), and each other one is down() and across() from there.
template <int THREADS, int ROWS, int COLUMNS, int WIDTH, bool TRANSPOSED,
          bool IN_PAIRS = (TRANSPOSED && WIDTH > 1)>
struct Shares {
  static constexpr int PER_ROW = COLUMNS / WIDTH;
  // With 8 threads along a row and rows of LDS padded by 4, a transposing store has no conflicts.
  static constexpr int MOST_ACROSS = TRANSPOSED ? 8 : 32;
  static constexpr int ACROSS = PER_ROW % MOST_ACROSS ? PER_ROW & -PER_ROW : MOST_ACROSS;
  static constexpr int DOWN = THREADS / ACROSS;
  static constexpr int PIECES = (ROWS + DOWN - 1) / DOWN * (PER_ROW / ACROSS);

  __device__ static int row() { return threadIdx.x / ACROSS; }
  __device__ static int column() { return threadIdx.x % ACROSS * WIDTH; }
  __device__ static int down(int piece) { return piece / (PER_ROW / ACROSS) * DOWN; }
  __device__ static int across(int piece) { return piece % (PER_ROW / ACROSS) * ACROSS * WIDTH; }
  __device__ static bool has(int piece) { return ROWS % DOWN == 0 || row() + down(piece) < ROWS; }
};

// To turn packs of 16-bit elements, a thread takes two rows, so that it has whole words to store.
// Neighbouring lanes go down the tile, where their words lie in neighbouring banks.
template <int THREADS, int ROWS, int COLUMNS, int WIDTH>
struct Shares<THREADS, ROWS, COLUMNS, WIDTH, true, true> {
  static constexpr int DOWN = ROWS / 2, SPAN = THREADS / DOWN * WIDTH;
  static constexpr int PIECES = (COLUMNS + SPAN - 1) / SPAN * 2;

  __device__ static int row() { return threadIdx.x % DOWN * 2; }
  __device__ static int column() { return threadIdx.x / DOWN * WIDTH; }
  __device__ static int down(int piece) { return piece % 2; }
  __device__ static int across(int piece) { return piece / 2 * SPAN; }
  __device__ static bool has(int piece) {
    return COLUMNS % SPAN == 0 || column() + across(piece) < COLUMNS;
  }
};

// A thread's part in copying ROWS x COLUMNS tiles. A piece that starts inside the window is copied
// whole. In LDS the rows, or else if TRANSPOSED the columns, are LDS_STRIDE elements apart.
template <class T, int THREADS, int ROWS, int COLUMNS, int LDS_STRIDE, bool TRANSPOSED = false,
          int WIDTH = Pack<T>::SIZE>
class TileCopy {
  using My = Shares<THREADS, ROWS, COLUMNS, WIDTH, TRANSPOSED>;
  static constexpr int BYTES = WIDTH * sizeof(T);
  static constexpr bool IN_PAIRS = TRANSPOSED && WIDTH > 1;
  static constexpr bool IS_ASYNC = HAS_ASYNC_COPIES && BYTES >= 4 && !IN_PAIRS;

  Window<T> mine;  // from this thread's first piece on
  Run<T, WIDTH> held[My::PIECES];

  __device__ static int place(int row, int column) {
    return TRANSPOSED ? column * LDS_STRIDE + row : row * LDS_STRIDE + column;
  }

 public:
  __device__ explicit TileCopy(const Window<T>& window)
      : mine{window.corner + My::row() * window.stride + My::column(), window.stride,
             window.rows - My::row(), window.columns - My::column()} {}

  // Starts the `part`-th of `parts` equal parts, so that a caller can spread them over its work.
  __device__ void start(T* lds, int part = 0, int parts = 1) {
    T* const first = lds + place(My::row(), My::column());
#pragma unroll
    for (int piece = 0; piece < My::PIECES; ++piece) {
      if (piece * parts / My::PIECES != part || !My::has(piece)) continue;
      const int down = My::down(piece), across = My::across(piece);
      const T* source = mine.corner + down * mine.stride + across;
      const bool is_inside = down < mine.rows && across < mine.columns;
      if constexpr (IS_ASYNC) copy_async<BYTES>(first, place(down, across), source, is_inside);
      else held[piece] = load_run<WIDTH>(source, is_inside);
    }
  }

  __device__ void finish(T* lds) const {
    if constexpr (IS_ASYNC) return;
    T* const first = lds + place(My::row(), My::column());
#pragma unroll
    for (int piece = 0; piece < My::PIECES; piece += 1 + IN_PAIRS) {
      if (!My::has(piece)) continue;
      T* const target = first + place(My::down(piece), My::across(piece));
      if constexpr (IN_PAIRS) {
#pragma unroll
        for (int i = 0; i < WIDTH; ++i)
          store_run(target + i * LDS_STRIDE, Run<T, 2>{held[piece].at[i], held[piece + 1].at[i]});
      } else {
        store_run(target, held[piece]);
      }
    }
  }

  __device__ void move_down() { mine.corner += ROWS * mine.stride, mine.rows -= ROWS; }
  __device__ void move_right() { mine.corner += COLUMNS, mine.columns -= COLUMNS; }

  // For a tile that is a group of its own, with the next one below it.
  __device__ void finish_down(T* lds) { finish(lds), close_tile(), move_down(); }
  __device__ void copy_down(T* lds) { start(lds), finish_down(lds); }
};
