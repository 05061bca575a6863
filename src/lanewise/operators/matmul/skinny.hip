// A product in which one operand, the thin one, has only a few lines. The time goes on reading the
// wide one, so each of its elements goes straight from memory to the one thread that needs it.
//
// SPAN threads share the work along k for the same lines, and add up their sums at the end.

#include "blocks.h"
#include "early_start.h"
#include "reduce.h"

constexpr int THREADS = 256;
constexpr int SEPARATE_LINES = 4;

// A load takes WIDTH elements: of the thin operand along k, and of the wide one along k if ALONG_K.
template <class T, int ROWS, int SPAN, bool ALONG_K, int WIDTH, bool A_IS_WIDE, bool STREAMING,
          int ACTIVATION>
__global__ void __launch_bounds__(THREADS)
    matmul(const T* a, const T* b, const T* bias, T* out, float* partials, Problem problem) {
  // A thread's step is WIDTH of k by LINES. It takes a load for each line, or one for each k.
  constexpr bool BY_LINE = ALONG_K || WIDTH == 1;
  constexpr int LINES = BY_LINE ? SEPARATE_LINES : WIDTH, LOADS = BY_LINE ? LINES : WIDTH;
  constexpr int STEPS = (WIDTH == 1 ? 16 : 8) / LOADS;  // that are in flight together
  constexpr int ACROSS = THREADS / SPAN, BLOCK_LINES = ACROSS * LINES;
  constexpr int LINE_STEP = BY_LINE ? ACROSS : 1;
  const int my_k = (ALONG_K ? threadIdx.x % SPAN : threadIdx.x / ACROSS) * WIDTH;
  const int my_line = (ALONG_K ? threadIdx.x / SPAN : threadIdx.x % ACROSS) * (BY_LINE ? 1 : WIDTH);

  const Block<A_IS_WIDE ? BLOCK_LINES : ROWS, A_IS_WIDE ? ROWS : BLOCK_LINES> block(problem);
  const T* const a_corner = block.corner(a, problem.a, block.row);
  const T* const b_corner = block.corner(b, problem.b, block.column);
  const Matrix thin = A_IS_WIDE ? problem.b : problem.a, wide = A_IS_WIDE ? problem.a : problem.b;
  const int rows = A_IS_WIDE ? block.columns : block.rows;
  const int lines = A_IS_WIDE ? block.rows : block.columns;
  const T* thin_at = (A_IS_WIDE ? b_corner : a_corner) + my_k * thin.k_stride;
  const T* wide_at =
      (A_IS_WIDE ? a_corner : b_corner) + my_k * wide.k_stride + my_line * wide.line_stride;

  if (gridDim.y > 1) admit_next_kernel();
  float sums[ROWS][LINES] = {};
#pragma unroll 1
  for (int left = block.depth - my_k; left > 0; left -= STEPS * SPAN * WIDTH) {
    Run<T, WIDTH> wides[STEPS][LOADS];
#pragma unroll
    for (int step = 0; step < STEPS; ++step, wide_at += SPAN * WIDTH * wide.k_stride)
#pragma unroll
      for (int load = 0; load < LOADS; ++load) {
        const int line = BY_LINE ? load * LINE_STEP : 0, k = BY_LINE ? 0 : load;
        wides[step][load] =
            load_run<WIDTH, STREAMING>(wide_at + line * wide.line_stride + k * wide.k_stride,
                                       step * SPAN * WIDTH < left && my_line + line < lines);
      }
#pragma unroll
    for (int step = 0; step < STEPS; ++step, thin_at += SPAN * WIDTH * thin.k_stride)
#pragma unroll
      for (int i = 0; i < ROWS; ++i) {
        const Run<T, WIDTH> thins =
            load_run<WIDTH>(thin_at + i * thin.line_stride, step * SPAN * WIDTH < left && i < rows);
#pragma unroll
        for (int j = 0; j < LINES; ++j)
#pragma unroll
          for (int k = 0; k < WIDTH; ++k)
            sums[i][j] +=
                widen(thins.at[k]) * widen(wides[step][BY_LINE ? j : k].at[BY_LINE ? k : j]);
      }
  }

  // First across each 32 lanes, and then across what is left of the span.
  constexpr int NEAREST = ALONG_K ? 1 : ACROSS, PARTS = SPAN * NEAREST / 32;
  static_assert(NEAREST <= 32 && PARTS >= 1);
  __shared__ float sums_lds[PARTS][ROWS][BLOCK_LINES];
#pragma unroll
  for (int i = 0; i < ROWS; ++i)
#pragma unroll
    for (int j = 0; j < LINES; ++j) {
#pragma unroll
      for (int distance = NEAREST; distance < 32; distance *= 2)
        sums[i][j] += exchange(sums[i][j], distance);
      if (threadIdx.x % 32 < NEAREST)
        sums_lds[threadIdx.x / 32 % PARTS][i][my_line + j * LINE_STEP] = sums[i][j];
    }
  __syncthreads();

  const Output<T, ACTIVATION> output{bias, out, partials, problem};
  for (int at = threadIdx.x; at < ROWS * BLOCK_LINES; at += THREADS) {
    const int i = at / BLOCK_LINES, j = at % BLOCK_LINES;
    float total = 0.0f;
#pragma unroll
    for (int part = 0; part < PARTS; ++part) total += sums_lds[part][i][j];
    output.template write<1, 1>(
        block.batch, block.row + (A_IS_WIDE ? j : i), block.column + (A_IS_WIDE ? i : j),
        [](int) { return 0; }, [&](int, int) { return total; });
  }
}
