// A product in which one operand, the thin one, has only a few lines. The time goes on reading the
// wide one, so each of its elements goes straight from memory to the one thread that needs it.
//
// SPAN threads share the work along k for the same lines, and add up their sums at the end.

#include "blocks.h"
#include "reduce.h"

constexpr int THREADS = 256;
constexpr int LINES_ALONG_K = 4;
constexpr int LOADS_IN_FLIGHT = 8;

// ALONG_K and WIDTH say how the wide operand is loaded. If it is in packs along k, so is the thin.
template <class T, int ROWS, int SPAN, bool ALONG_K, int WIDTH, bool A_IS_WIDE, int ACTIVATION>
__global__ void __launch_bounds__(THREADS)
    matmul(const T* a, const T* b, const T* bias, T* out, float* partials, Problem problem) {
  constexpr int LOADS = ALONG_K ? LINES_ALONG_K : 1, STEPS = LOADS_IN_FLIGHT / LOADS;
  constexpr int LINES = ALONG_K ? LOADS : WIDTH, DEPTH = ALONG_K ? WIDTH : 1;
  constexpr int ACROSS = THREADS / SPAN, BLOCK_LINES = ACROSS * LINES;
  const int my_k = (ALONG_K ? threadIdx.x % SPAN : threadIdx.x / ACROSS) * DEPTH;
  const int my_line = (ALONG_K ? threadIdx.x / SPAN : threadIdx.x % ACROSS) * LINES;

  const Block<A_IS_WIDE ? BLOCK_LINES : ROWS, A_IS_WIDE ? ROWS : BLOCK_LINES> block(problem);
  const T* const a_corner = block.corner(a, problem.a, block.row);
  const T* const b_corner = block.corner(b, problem.b, block.column);
  const Matrix thin = A_IS_WIDE ? problem.b : problem.a, wide = A_IS_WIDE ? problem.a : problem.b;
  const int rows = A_IS_WIDE ? block.columns : block.rows;
  const int lines = A_IS_WIDE ? block.rows : block.columns;
  const T* thin_at = (A_IS_WIDE ? b_corner : a_corner) + my_k * thin.k_stride;
  const T* wide_at =
      (A_IS_WIDE ? a_corner : b_corner) + my_k * wide.k_stride + my_line * wide.line_stride;

  float sums[ROWS][LINES] = {};
#pragma unroll 1
  for (int left = block.depth - my_k; left > 0; left -= STEPS * SPAN * DEPTH) {
    Run<T, WIDTH> wides[STEPS][LOADS];
#pragma unroll
    for (int step = 0; step < STEPS; ++step, wide_at += SPAN * DEPTH * wide.k_stride)
#pragma unroll
      for (int load = 0; load < LOADS; ++load)
        wides[step][load] = load_run<WIDTH>(wide_at + load * wide.line_stride,
                                            step * SPAN * DEPTH < left && my_line + load < lines);
#pragma unroll
    for (int step = 0; step < STEPS; ++step, thin_at += SPAN * DEPTH * thin.k_stride)
#pragma unroll
      for (int i = 0; i < ROWS; ++i) {
        const Run<T, DEPTH> thins =
            load_run<DEPTH>(thin_at + i * thin.line_stride, step * SPAN * DEPTH < left && i < rows);
#pragma unroll
        for (int j = 0; j < LINES; ++j)
#pragma unroll
          for (int k = 0; k < DEPTH; ++k)
            sums[i][j] +=
                widen(thins.at[k]) * widen(wides[step][ALONG_K ? j : 0].at[ALONG_K ? k : j]);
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
        sums_lds[threadIdx.x / 32 % PARTS][i][my_line + j] = sums[i][j];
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
