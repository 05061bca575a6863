// The online softmax of a wave's 16 queries, on scores that stay where the matrix cores left them.
#pragma once

#include "fragments.h"
#include "problem.h"

// What a wave knows of its queries after the keys so far, for a head size of at most HEAD.
template <int HEAD> struct Attended {
  Sums values[HEAD / SIDE] = {};
  float peaks[Sums::ROWS];
  float totals[Sums::ROWS] = {};  // of this lane's columns only
  int limits[Sums::ROWS];         // each row sees the keys below its own

  // For the 16 rows from `first_row` on, of which each `group` belong to one query.
  __device__ Attended(const Problem& problem, int first_row, int group = 1) {
#pragma unroll
    for (int i = 0; i < Sums::ROWS; ++i) {
      peaks[i] = minus_infinity();
      limits[i] = problem.keys_seen((first_row + Sums::row(i)) / group);
    }
  }
  Attended() = default;

  // The scores are those of the keys from `key` on.
  template <int PARTS> __device__ void mask(Sums (&scores)[PARTS], int key) const {
#pragma unroll
    for (int part = 0; part < PARTS; ++part)
#pragma unroll
      for (int i = 0; i < Sums::ROWS; ++i)
#pragma unroll
        for (int j = 0; j < Sums::COLUMNS; ++j)
          if (part * SIDE + Sums::column(j) >= limits[i] - key)
            scores[part].at[i][j] = minus_infinity();
  }

  // Turns scores into weights, and shrinks what came before if they hold a new peak.
  template <int PARTS> __device__ void weigh(Sums (&scores)[PARTS], const Problem& problem) {
#pragma unroll
    for (int i = 0; i < Sums::ROWS; ++i) {
      float peak = peaks[i];
#pragma unroll
      for (Sums& part : scores)
#pragma unroll
        for (float score : part.at[i]) peak = fmaxf(peak, score);
      peak = Sums::row_max(peak);
      const float shrink = problem.weight(peaks[i], peak);
      peaks[i] = peak;
      totals[i] *= shrink;
#pragma unroll
      for (Sums& part : values)
#pragma unroll
        for (float& value : part.at[i]) value *= shrink;
#pragma unroll
      for (Sums& part : scores)
#pragma unroll
        for (float& score : part.at[i]) totals[i] += score = problem.weight(score, peak);
    }
  }

  // Adds the values of 16 keys under their weights. In LDS they are [d][key] if TURNED.
  template <bool TURNED = false, class T>
  __device__ void add(const Fragment<T>& weights, const T* v_lds, int stride) {
#pragma unroll
    for (int d = 0; d < HEAD; d += SIDE) {
      const auto v_frag = load_fragment<RIGHT, TURNED>(v_lds + d * (TURNED ? stride : 1), stride);
      multiply_add(values[d / SIDE], weights, v_frag);
      if (d / SIDE % 2) hold_back_reads();
    }
  }

  // This lane's columns of its i-th row.
  template <class T> __device__ void store(T* row, int i, float factor, int head_size) const {
#pragma unroll
    for (int part = 0; part < HEAD / SIDE; ++part)
#pragma unroll
      for (int j = 0; j < Sums::COLUMNS; j += Sums::RUN) {
        Run<T, Sums::RUN> run;
#pragma unroll
        for (int at = 0; at < Sums::RUN; ++at)
          run.at[at] = narrow<T>(values[part].at[i][j + at] * factor);
        const int column = part * SIDE + Sums::column(j);
        if (column < head_size) store_run(row + column, run);
      }
  }
};
