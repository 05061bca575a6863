// What every rung is told: out[m][n] = a[m][k] times b[k][n].
#pragma once

#include "fragments.h"
#include "staging.h"

// The rows of a and b are whole packs, if only by ending in zeros. Those of `out` are dense.
struct Sizes {
  Index m, n, k, a_stride, b_stride;

  template <class T> __device__ Window<T> rows_of(const T* a, Index top) const {
    return {a + top * a_stride, a_stride, int(m - top), int(k)};
  }
  template <class T> __device__ Window<T> columns_of(const T* b, Index left) const {
    return {b + left, b_stride, int(k), int(n - left)};
  }

  template <class T> __device__ void store(T* out, Index row, Index column, float sum) const {
    if (row < m && column < n) out[row * n + column] = narrow<T>(sum);
  }

  // A wave's fragment of sums, a run at a time if the rows of `out` allow it.
  template <class T> __device__ void store(T* out, Index top, Index left, const Sums& sums) const {
#pragma unroll
    for (int i = 0; i < Sums::ROWS; ++i)
#pragma unroll
      for (int j = 0; j < Sums::COLUMNS; j += Sums::RUN) {
        const Index row = top + Sums::row(i), column = left + Sums::column(j);
        if (n % Sums::RUN == 0 && row < m && column < n)
          store_run(out + row * n + column, narrow_run<T, Sums::RUN>(&sums.at[i][j]));
        else
#pragma unroll
          for (int at = 0; at < Sums::RUN; ++at) store(out, row, column + at, sums.at[i][j + at]);
      }
  }
};
