// What every rung needs: the arrays of its block's head, and a row spread over 32 lanes.
#pragma once

#include "../online.h"
#include "staging.h"

// A tile of keys, one of values and 64 queries fit in 64 KiB. `plan_rung` in spec.py agrees.
template <int HEAD> constexpr int KEYS_FOR = HEAD <= 128 ? 32 : 16;

// The grid is (blocks of queries, heads, batch).
template <class T> struct Head {
  Window<T> q, k, v;
  T* out;

  __device__ Head(const T* qs, const T* ks, const T* vs, T* outs, const Problem& problem) {
    const auto window = [&](const T* x, Strides at, int head, int length) {
      return Window<T>{x + blockIdx.z * at.batch + head * at.head, at.row, length,
                       problem.head_size};
    };
    q = window(qs, problem.q, blockIdx.y, problem.q_length);
    k = window(ks, problem.k, blockIdx.y / problem.group, problem.kv_length);
    v = window(vs, problem.v, blockIdx.y / problem.group, problem.kv_length);
    out = outs + (Index(blockIdx.z) * gridDim.y + blockIdx.y) * q.rows * q.columns;
  }

  __device__ T* out_row(int query) const { return out + Index(query) * q.columns; }

  // The results of a wave's 16 queries.
  template <int HEAD> __device__ void store(const Attended<HEAD>& attended, int first) const {
#pragma unroll
    for (int i = 0; i < Sums::ROWS; ++i) {
      const float total = Sums::row_sum(attended.totals[i]);
      const int query = first + Sums::row(i);
      if (query < q.rows) attended.store(out_row(query), i, inverse(total), q.columns);
    }
  }
};

// Every 32nd element of a row, from the lane's own on.
template <int HEAD> struct Slice {
  static constexpr int SIZE = HEAD / 32;
  float at[SIZE] = {};

  __device__ static int column(int i) { return threadIdx.x % 32 + 32 * i; }

  Slice() = default;
  template <class T> __device__ Slice(const Window<T>& rows, int row) {
#pragma unroll
    for (int i = 0; i < SIZE; ++i)
      if (column(i) < rows.columns) at[i] = widen(rows.corner[row * rows.stride + column(i)]);
  }

  __device__ float dot(const Slice& other) const {
    float sum = 0.0f;
#pragma unroll
    for (int i = 0; i < SIZE; ++i) sum += at[i] * other.at[i];
    return lanes_sum<32>(sum);
  }

  __device__ void scale(float factor) {
#pragma unroll
    for (float& value : at) value *= factor;
  }

  __device__ void add(float weight, const Slice& other) {
#pragma unroll
    for (int i = 0; i < SIZE; ++i) at[i] += weight * other.at[i];
  }

  template <class T> __device__ void store(T* row, float factor, int head_size) const {
#pragma unroll
    for (int i = 0; i < SIZE; ++i)
      if (column(i) < head_size) row[column(i)] = narrow<T>(at[i] * factor);
  }
};
