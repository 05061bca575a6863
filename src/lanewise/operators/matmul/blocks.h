// What the kernels of lw.ops.matmul share: a block's part of the problem, and its way out.
#pragma once

#include "activations.h"
#include "runs.h"

// The lines of a are its rows, and those of b its columns. Strides count elements.
struct Matrix {
  Index batch_stride, line_stride, k_stride;
};

// `_packed` in kernels.py packs this. Block (x, y) takes the y-th split of k for tile x.
struct Problem {
  Index batch, m, n, k, k_per_split;
  Matrix a, b;
};

__device__ inline int at_most(int limit, Index count) { return count < limit ? count : limit; }

template <int BLOCK_M, int BLOCK_N> struct Block {
  Index batch, row, column, first_k;
  int rows, columns, depth;

  // Blocks that run together take a patch of tiles, so that they share their inputs in L2.
  __device__ Block(const Problem& problem) {
    constexpr unsigned BAND = 8;
    const unsigned down = (problem.m + BLOCK_M - 1) / BLOCK_M;
    const unsigned across = (problem.n + BLOCK_N - 1) / BLOCK_N;
    const unsigned tile = blockIdx.x % (down * across), top = tile / across / BAND * BAND;
    const unsigned height = min(down - top, BAND), in_band = tile - top * across;
    batch = blockIdx.x / (down * across);
    row = Index(top + in_band % height) * BLOCK_M;
    column = Index(in_band / height) * BLOCK_N;
    first_k = blockIdx.y * problem.k_per_split;
    rows = at_most(BLOCK_M, problem.m - row);
    columns = at_most(BLOCK_N, problem.n - column);
    depth = at_most(problem.k_per_split, problem.k - first_k);
  }

  template <class T>
  __device__ const T* corner(const T* x, const Matrix& matrix, Index line) const {
    return x + batch * matrix.batch_stride + line * matrix.line_stride + first_k * matrix.k_stride;
  }
};

// Takes finished sums to `out`, or to `partials`, which is [split][batch][m][n], if k is split.
// A launch that splits k has neither bias nor activation: those wait for finish.hip.
template <class T, int ACTIVATION> struct Output {
  const T* bias;
  T* out;
  float* partials;
  const Problem& problem;

  // A thread's ROWS x RUN sums. `sum(i, j)` belongs `row(i)` below the first row, and j right of
  // `column`, which is a multiple of RUN. Those outside the matrix are dropped.
  template <int ROWS, int RUN, class Row, class Sum>
  __device__ void write(Index batch, Index first_row, Index column, Row row, Sum sum) const {
    const Index m = problem.m, n = problem.n;
    const int rows = at_most(1 << 30, m - first_row), columns = at_most(RUN, n - column);
    float values[ROWS][RUN];
#pragma unroll
    for (int j = 0; j < RUN; ++j) {
      const float shift = bias && j < columns ? widen(bias[column + j]) : 0.0f;
#pragma unroll
      for (int i = 0; i < ROWS; ++i) values[i][j] = activate<ACTIVATION>(sum(i, j) + shift);
    }

    const Index first = ((blockIdx.y * problem.batch + batch) * m + first_row) * n + column;
    if constexpr (sizeof(T) == sizeof(float))
      store((gridDim.y > 1 ? partials : out) + first, values, row, rows, columns);
    else if (gridDim.y > 1) store(partials + first, values, row, rows, columns);
    else store(out + first, values, row, rows, columns);
  }

  template <class Stored, int ROWS, int RUN, class Row>
  __device__ void store(Stored* first, const float (&values)[ROWS][RUN], Row row, int rows,
                        int columns) const {
    const Index n = problem.n;
    if (n % RUN == 0) {
#pragma unroll
      for (int i = 0; i < ROWS; ++i)
        if (row(i) < rows && columns > 0)
          store_run(first + row(i) * n, narrow_run<Stored, RUN>(values[i]));
    } else {
#pragma unroll
      for (int i = 0; i < ROWS; ++i)
#pragma unroll
        for (int j = 0; j < RUN; ++j)
          if (row(i) < rows && j < columns) first[row(i) * n + j] = narrow<Stored>(values[i][j]);
    }
  }
};
