// A product on the vector units: all of float32, and the other types on chips with no matrix cores.
//
// It is rung 06 for any tile and either layout of each operand. A thread keeps THREAD_M x THREAD_N
// sums, in squares of 4 x 4 spread over the block's tile.

#include "blocks.h"
#include "staging.h"

// How an operand lies in memory. `_scalar_layout` in kernels.py has the same order.
enum Layout { ALONG_K, ALONG_LINES, ALONG_LINES_IN_PACKS };

// One operand's way into LDS, where it is [k][line] whatever its layout.
template <class T, int THREADS, int LINES, int BLOCK_K, int LAYOUT> struct Feed {
  static constexpr int STRIDE = LINES + Pack<T>::SIZE, TILE = BLOCK_K * STRIDE;
  static constexpr bool TURNS = LAYOUT == ALONG_K;
  static constexpr int WIDTH = LAYOUT == ALONG_LINES_IN_PACKS ? Pack<T>::SIZE : 1;

  TileCopy<T, THREADS, TURNS ? LINES : BLOCK_K, TURNS ? BLOCK_K : LINES, STRIDE, TURNS, WIDTH> copy;

  __device__ Feed(const T* corner, const Matrix& matrix, int lines, int depth)
      : copy(TURNS ? Window<T>{corner, matrix.line_stride, lines, depth}
                   : Window<T>{corner, matrix.k_stride, depth, lines}) {}

  __device__ void start(T* lds, int part = 0, int parts = 1) { copy.start(lds, part, parts); }

  __device__ void finish(T* lds) {
    copy.finish(lds);
    TURNS ? copy.move_right() : copy.move_down();
  }
};

// A thread's COUNT values from one row of LDS: four neighbours out of every SPACING.
template <int COUNT, int SPACING, class T>
__device__ inline void read_values(float (&values)[COUNT], const T* lds) {
#pragma unroll
  for (int i = 0; i < COUNT; i += 4) {
    const Run<T, 4> run = load_run<4>(lds + i / 4 * SPACING);
#pragma unroll
    for (int j = 0; j < 4; ++j) values[i + j] = widen(run.at[j]);
  }
}

// Each addition errs in proportion to the sum so far. So now and then the upper 16 bits of a long
// sum move to LDS, and the register goes on with the small remainder.
template <int THREADS, int M, int N> struct Reserve {
  static constexpr int EVERY = 8 * M * N;  // steps of k; `ScalarTiles.setup` agrees
#ifdef __clang__
  using Upper = unsigned short;
#else
  using Upper = volatile unsigned short;  // or ptxas would read them all at once, and spill
#endif
  Upper* lds;

  __device__ Upper& at(int i) const { return lds[i * THREADS + threadIdx.x]; }
  __device__ float held(int i) const { return __uint_as_float(unsigned(at(i)) << 16); }

  __device__ void clear() const {
    for (int i = 0; i < M * N; ++i) at(i) = 0;
  }

  __device__ void take_from(float (&sums)[M][N]) const {
#pragma unroll
    for (int i = 0; i < M; ++i) {
      float before[N];
#pragma unroll
      for (int j = 0; j < N; ++j) before[j] = held(i * N + j);
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const float upper = __uint_as_float(__float_as_uint(before[j] + sums[i][j]) & ~0xffffu);
        const float after = isfinite(upper) ? upper : before[j];  // or an infinity would become NaN
        sums[i][j] -= after - before[j];
        at(i * N + j) = __float_as_uint(after) >> 16;
      }
    }
  }

  __device__ void give_back(float (&sums)[M][N]) const {
#pragma unroll
    for (int i = 0; i < M * N; ++i) sums[i / N][i % N] += held(i);
  }
};

template <class T, int BLOCK_M, int BLOCK_N, int BLOCK_K, int THREAD_M, int THREAD_N, int STAGES,
          int RESIDENT, int A_LAYOUT, int B_LAYOUT, int ACTIVATION>
__global__ void __launch_bounds__(BLOCK_M / THREAD_M * (BLOCK_N / THREAD_N), RESIDENT)
    matmul(const T* a, const T* b, const T* bias, T* out, float* partials, Problem problem) {
  constexpr int DOWN = BLOCK_M / THREAD_M, ACROSS = BLOCK_N / THREAD_N, THREADS = DOWN * ACROSS;
  using FeedA = Feed<T, THREADS, BLOCK_M, BLOCK_K, A_LAYOUT>;
  using FeedB = Feed<T, THREADS, BLOCK_N, BLOCK_K, B_LAYOUT>;
  constexpr int STAGE = FeedA::TILE + FeedB::TILE;
  T* const a_lds = dynamic_lds<T>();
  T* const b_lds = a_lds + FeedA::TILE;

  // Each 32 lanes are a patch of threads, and each four of them a square. That lets an NVIDIA chip
  // serve a 16-byte read of either operand in two passes instead of four.
  constexpr int WIDE = ACROSS < 8 ? ACROSS : 8, TALL = 32 / WIDE;
  static_assert(ACROSS % WIDE == 0 && DOWN % TALL == 0);
  const int lane = threadIdx.x % 32, patch = threadIdx.x / 32, square = lane / 4;
  const int my_row = 4 * (patch / (ACROSS / WIDE) * TALL + square / (WIDE / 2) * 2 + lane / 2 % 2);
  const int my_column = 4 * (patch % (ACROSS / WIDE) * WIDE + square % (WIDE / 2) * 2 + lane % 2);

  const Block<BLOCK_M, BLOCK_N> block(problem);
  FeedA a_feed(block.corner(a, problem.a, block.row), problem.a, block.rows, block.depth);
  FeedB b_feed(block.corner(b, problem.b, block.column), problem.b, block.columns, block.depth);
#pragma unroll
  for (int at = 0; at < (STAGES - 1) * STAGE; at += STAGE) {
    a_feed.start(a_lds + at), b_feed.start(b_lds + at);
    a_feed.finish(a_lds + at), b_feed.finish(b_lds + at);
    close_tile();
  }
  await_tiles<STAGES - 2>();
  __syncthreads();

  // The values of step k + 1 are read while those of step k are multiplied.
  float sums[THREAD_M][THREAD_N] = {}, a_values[2][THREAD_M], b_values[2][THREAD_N];
  read_values<THREAD_M, 4 * DOWN>(a_values[0], a_lds + my_row);
  read_values<THREAD_N, 4 * ACROSS>(b_values[0], b_lds + my_column);
  const Reserve<THREADS, THREAD_M, THREAD_N> reserve{
      reinterpret_cast<unsigned short*>(a_lds + STAGES * STAGE)};
  constexpr bool RESERVES = sizeof(T) == sizeof(float);  // in 16 bits the last rounding is larger
  if (RESERVES && block.depth > reserve.EVERY) reserve.clear();
  int reading = 0, writing = (STAGES - 1) * STAGE;
#pragma unroll 1
  for (int left = block.depth; left > 0; left -= BLOCK_K) {
    if (const int done = block.depth - left; RESERVES && done > 0 && done % reserve.EVERY == 0)
      reserve.take_from(sums);
#pragma unroll
    for (int k = 0; k < BLOCK_K; ++k) {
      // Besides ending a short tile early, this keeps ptxas from mixing the steps. Left to do so,
      // it puts the operands of most multiply-adds in one register bank, and loses up to a fifth.
      if (k > 0 && k % 2 == 0 && left <= k) break;
      if (k == BLOCK_K - 1) {
        a_feed.finish(a_lds + writing), b_feed.finish(b_lds + writing);
        close_tile();
        await_tiles<STAGES - 2>();
        __syncthreads();  // the next tile is whole, and this one has been read to its end
        writing = reading;
        reading = reading == (STAGES - 1) * STAGE ? 0 : reading + STAGE;
      }
      const int next = (k + 1) % BLOCK_K;
      read_values<THREAD_M, 4 * DOWN>(a_values[next % 2],
                                      a_lds + reading + next * FeedA::STRIDE + my_row);
      read_values<THREAD_N, 4 * ACROSS>(b_values[next % 2],
                                        b_lds + reading + next * FeedB::STRIDE + my_column);
      // All at once, asynchronous copies would fill the queue that the reads above go through.
      constexpr int PARTS = HAS_ASYNC_COPIES ? BLOCK_K / 4 : 1;
      if (k % 4 == 0)
        a_feed.start(a_lds + writing, k / 4, PARTS), b_feed.start(b_lds + writing, k / 4, PARTS);
#pragma unroll
      for (int j = 0; j < THREAD_N; ++j)
#pragma unroll
        for (int step = 0; step < THREAD_M; ++step) {
          const int i = j % 2 ? THREAD_M - 1 - step : step;  // so that each turn reuses an operand
          sums[i][j] += a_values[k % 2][i] * b_values[k % 2][j];
        }
    }
  }
  if (RESERVES && block.depth > reserve.EVERY) reserve.give_back(sums);

  const Output<T, ACTIVATION> output{bias, out, partials, problem};
#pragma unroll
  for (int run = 0; run < THREAD_N; run += 4)
    output.template write<THREAD_M, 4>(
        block.batch, block.row + my_row, block.column + my_column + run * ACROSS,
        [](int i) { return i / 4 * 4 * DOWN + i % 4; },
        [&](int i, int j) { return sums[i][run + j]; });
}
