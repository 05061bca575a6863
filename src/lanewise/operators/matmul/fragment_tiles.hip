// A 16-bit product on the matrix cores. It is rung 10 for any tile and either layout of each
// operand. A wave keeps WAVE_M x WAVE_N sums.

#include "blocks.h"
#include "fragments.h"
#include "staging.h"

// One operand's way through LDS.
template <class T, int THREADS, int LINES, int BLOCK_K, bool ALONG_K> struct Feed {
  static constexpr bool TURNS = TURNS_TILES && !ALONG_K, LDS_ALONG_K = ALONG_K || TURNS;
  static constexpr int STRIDE = (LDS_ALONG_K ? BLOCK_K : LINES) + ROW_PADDING;
  static constexpr int TILE = (LDS_ALONG_K ? LINES : BLOCK_K) * STRIDE;

  TileCopy<T, THREADS, ALONG_K ? LINES : BLOCK_K, ALONG_K ? BLOCK_K : LINES, STRIDE, TURNS> copy;

  __device__ Feed(const T* corner, const Matrix& matrix, int lines, int depth)
      : copy(ALONG_K ? Window<T>{corner, matrix.line_stride, lines, depth}
                     : Window<T>{corner, matrix.k_stride, depth, lines}) {}

  __device__ void finish(T* lds) {
    copy.finish(lds);
    ALONG_K ? copy.move_right() : copy.move_down();
  }

  __device__ static int place(int line, int k) {
    return LDS_ALONG_K ? line * STRIDE + k : k * STRIDE + line;
  }
};

template <class T, int BLOCK_M, int BLOCK_N, int BLOCK_K, int WAVE_M, int WAVE_N, int STAGES,
          bool A_ALONG_K, bool B_ALONG_K, int ACTIVATION>
__global__ void __launch_bounds__(BLOCK_M / WAVE_M * (BLOCK_N / WAVE_N) * WAVE)
    matmul(const T* a, const T* b, const T* bias, T* out, float* partials, Problem problem) {
  constexpr int ACROSS = BLOCK_N / WAVE_N, THREADS = BLOCK_M / WAVE_M * ACROSS * WAVE;
  constexpr int TILES_M = WAVE_M / SIDE, TILES_N = WAVE_N / SIDE;
  using FeedA = Feed<T, THREADS, BLOCK_M, BLOCK_K, A_ALONG_K>;
  using FeedB = Feed<T, THREADS, BLOCK_N, BLOCK_K, B_ALONG_K>;
  constexpr int STAGE = FeedA::TILE + FeedB::TILE;
  T* const a_lds = dynamic_lds<T>();
  T* const b_lds = a_lds + FeedA::TILE;
  const int wave_row = wave_in_block() / ACROSS * WAVE_M;
  const int wave_column = wave_in_block() % ACROSS * WAVE_N;

  const Block<BLOCK_M, BLOCK_N> block(problem);
  FeedA a_feed(block.corner(a, problem.a, block.row), problem.a, block.rows, block.depth);
  FeedB b_feed(block.corner(b, problem.b, block.column), problem.b, block.columns, block.depth);
#pragma unroll
  for (int at = 0; at < (STAGES - 1) * STAGE; at += STAGE) {
    a_feed.copy.start(a_lds + at), b_feed.copy.start(b_lds + at);
    a_feed.finish(a_lds + at), b_feed.finish(b_lds + at);
    close_tile();
  }

  Sums sums[TILES_M][TILES_N] = {};
  int reading = 0, writing = (STAGES - 1) * STAGE;
#pragma unroll 1
  for (int left = block.depth; left > 0; left -= BLOCK_K) {
    await_tiles<STAGES - 2>();
    __syncthreads();  // this tile is whole, and the one before has been read to its end
    constexpr int PARTS = HAS_ASYNC_COPIES ? BLOCK_K / SIDE : 1;
#pragma unroll
    for (int k = 0; k < BLOCK_K; k += SIDE) {
      a_feed.copy.start(a_lds + writing, k / SIDE, PARTS);
      b_feed.copy.start(b_lds + writing, k / SIDE, PARTS);
      multiply_tiles<FeedA::LDS_ALONG_K, FeedB::LDS_ALONG_K>(
          sums, a_lds + reading + FeedA::place(wave_row, k), FeedA::STRIDE,
          b_lds + reading + FeedB::place(wave_column, k), FeedB::STRIDE);
    }
    a_feed.finish(a_lds + writing), b_feed.finish(b_lds + writing);
    close_tile();
    writing = reading;
    reading = reading == (STAGES - 1) * STAGE ? 0 : reading + STAGE;
  }

  const Output<T, ACTIVATION> output{bias, out, partials, problem};
  constexpr int ROWS = Sums::ROWS;
#pragma unroll
  for (int tile = 0; tile < TILES_N; ++tile)
#pragma unroll
    for (int run = 0; run < Sums::COLUMNS; run += Sums::RUN)
      output.template write<TILES_M * ROWS, Sums::RUN>(
          block.batch, block.row + wave_row + Sums::row(0),
          block.column + wave_column + tile * SIDE + Sums::column(run),
          [](int i) { return i * (SIDE / ROWS); },
          [&](int i, int j) { return sums[i / ROWS][tile].at[i % ROWS][run + j]; });
}
