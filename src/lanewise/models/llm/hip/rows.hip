// What lies between the matrix products when there are many rows: a prompt, or a large batch.

#include "activations.h"
#include "early_start.h"
#include "rotation.h"
#include "runs.h"

constexpr int THREADS = 256;

// residual += update, if there is one, and out = norm(residual). A block takes a row.
template <class T, int WIDTH>
__global__ void __launch_bounds__(THREADS)
    add_norm(T* residual, const T* update, const T* gain, T* out, int columns, float eps) {
  admit_next_kernel(), await_earlier_kernel();
  const Index row = Index(blockIdx.x) * columns;
  float squares = 0.0f;
  for (int at = threadIdx.x * WIDTH; at < columns; at += THREADS * WIDTH) {
    Run<T, WIDTH> sums = load_run<WIDTH>(residual + row + at);
    const Run<T, WIDTH> updates = load_run<WIDTH>(update + row + at, update != nullptr);
#pragma unroll
    for (int j = 0; j < WIDTH; ++j) {
      sums.at[j] = narrow<T>(widen(sums.at[j]) + widen(updates.at[j]));
      squares += widen(sums.at[j]) * widen(sums.at[j]);
    }
    store_run(residual + row + at, sums);
  }
  const float factor = rsqrtf(sum_across_block<THREADS>(squares) / columns + eps);
  for (int at = threadIdx.x * WIDTH; at < columns; at += THREADS * WIDTH) {
    Run<T, WIDTH> run = load_run<WIDTH>(residual + row + at);
    const Run<T, WIDTH> gains = load_run<WIDTH>(gain + at);
#pragma unroll
    for (int j = 0; j < WIDTH; ++j)
      run.at[j] = narrow<T>(widen(run.at[j]) * factor * widen(gains.at[j]));
    store_run(out + row + at, run);
  }
}

// up *= silu(gate)
template <class T, int WIDTH>
__global__ void __launch_bounds__(THREADS) swiglu(const T* gate, T* up, Index count) {
  admit_next_kernel(), await_earlier_kernel();
  const Index at = thread_in_grid() * WIDTH;
  if (at >= count) return;
  const Run<T, WIDTH> gates = load_run<WIDTH>(gate + at);
  Run<T, WIDTH> run = load_run<WIDTH>(up + at);
#pragma unroll
  for (int j = 0; j < WIDTH; ++j)
    run.at[j] = narrow<T>(activate<SILU>(widen(gates.at[j])) * widen(run.at[j]));
  store_run(up + at, run);
}

// Norms and turns a prompt's queries where they are, and its keys on their way to the cache, where
// its values go too. Block (x, y, z) takes position x, a head for each 32 lanes, and sequence z.
template <class T, int HEAD>
__global__ void __launch_bounds__(THREADS)
    rotate(T* q, const T* k, const T* v, const T* q_gain, const T* k_gain, const float* turns,
           T* keys, T* values, int heads, int kv_heads, int capacity, float eps) {
  admit_next_kernel(), await_earlier_kernel();
  const int head = blockIdx.y * (THREADS / 32) + threadIdx.x / 32;
  if (head >= heads + 2 * kv_heads) return;
  const Rotation<HEAD> rotation(turns, blockIdx.x);
  const Index row = Index(blockIdx.z) * gridDim.x + blockIdx.x;
  if (head < heads) {
    T* const query = q + (row * heads + head) * HEAD;
    return rotation.apply(query, query, true, q_gain, eps);
  }
  const bool is_key = head < heads + kv_heads;
  const int kv_head = (head - heads) % kv_heads;
  const Index from = (row * kv_heads + kv_head) * HEAD;
  const Index to = ((Index(blockIdx.z) * kv_heads + kv_head) * capacity + blockIdx.x) * HEAD;
  rotation.apply((is_key ? k : v) + from, (is_key ? keys : values) + to, is_key,
                 is_key ? k_gain : nullptr, eps);
}
