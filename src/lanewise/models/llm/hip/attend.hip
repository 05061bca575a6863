// Attention for one new token of each sequence, with its q and k norms, its RoPE, and its entry in
// the cache, which is [sequence][head of keys][capacity][HEAD].
//
// Block (x, y, z) takes HEADS heads that share their keys, the y-th split of those, and sequence z.
// How many splits have work depends on the position, so one captured launch serves every length.
// The last of them to end joins their results.

#include "early_start.h"
#include "exponentials.h"
#include "last_block.h"
#include "rotation.h"
#include "runs.h"

// A run that waits in registers. As a `Run`, each 16-bit element would take a whole one.
template <class T, int SIZE> struct Held {
  RunBits<T, SIZE> bits;

  __device__ void operator=(const Run<T, SIZE>& run) { bits = same_bits<RunBits<T, SIZE>>(run); }
  __device__ float operator[](int i) const { return widen(same_bits<Run<T, SIZE>>(bits).at[i]); }
};

// Far below any score, yet finite, so that the difference of two is never a NaN.
constexpr float NO_PEAK = -1e30f;

// The result for a part of the keys: HEAD weighted sums, the peak score, and the total weight.
template <int HEAD> struct Part {
  float sums[HEAD], peak, total;
};
struct Joined {
  float sum = 0.0f, peak = NO_PEAK, total = 0.0f;

  template <int HEAD> __device__ Joined(const Part<HEAD>* parts, int count, int element) {
#pragma unroll 8
    for (int at = 0; at < count; ++at) peak = fmaxf(peak, parts[at].peak);
#pragma unroll 8
    for (int at = 0; at < count; ++at) {
      const float shrink = quick_exp2(parts[at].peak - peak);
      sum += shrink * parts[at].sums[element], total += shrink * parts[at].total;
    }
  }
  template <int HEAD> __device__ void store(Part<HEAD>& part, int element) const {
    part.sums[element] = sum;
    if (element == 0) part.peak = peak, part.total = total;
  }
};

// LANES neighbours share a key, in runs of WIDTH elements, and have KEYS of them in flight.
template <class T, int HEAD, int WIDTH, int LANES, int HEADS, int THREADS, int KEYS>
__global__ void __launch_bounds__(THREADS)
    attend(const T* q, const T* k, const T* v, const T* q_gain, const T* k_gain, const float* turns,
           const int* positions, T* keys, T* values, Part<HEAD>* parts, int* arrivals, T* out,
           int group, int capacity, int window, float scale, float eps) {
  constexpr int RUNS = (HEAD + LANES * WIDTH - 1) / (LANES * WIDTH);
  constexpr int TEAMS = THREADS / LANES, ROUND = TEAMS * KEYS, GROUPS = THREADS / 32;
  admit_next_kernel();

  const int position = positions[blockIdx.z], oldest = max(position + 1 - window, 0);
  const int rounds = (position - oldest) / ROUND + 1;
  const int rounds_per_split = (rounds + gridDim.y - 1) / gridDim.y;
  const int splits = (rounds + rounds_per_split - 1) / rounds_per_split;
  if (blockIdx.y >= splits) return;
  const int begin = oldest + blockIdx.y * rounds_per_split * ROUND;
  const int end = min(begin + rounds_per_split * ROUND, position + 1);

  const int first_head = (blockIdx.z * gridDim.x + blockIdx.x) * HEADS;
  const int kv_head = first_head / group;
  keys += Index(kv_head) * capacity * HEAD, values += Index(kv_head) * capacity * HEAD;
  const int team = threadIdx.x / LANES;
  const auto column = [](int run) { return (run * LANES + int(threadIdx.x) % LANES) * WIDTH; };

  Held<T, WIDTH> key_runs[KEYS][RUNS], value_runs[KEYS][RUNS];
  const auto fetch = [&](int first) {
#pragma unroll
    for (int i = 0; i < KEYS; ++i)
#pragma unroll
      for (int run = 0; run < RUNS; ++run) {
        const int key = first + i * TEAMS + team;
        const bool is_cached = key < position && column(run) < HEAD;
        key_runs[i][run] = load_run<WIDTH>(keys + Index(key) * HEAD + column(run), is_cached);
        value_runs[i][run] = load_run<WIDTH>(values + Index(key) * HEAD + column(run), is_cached);
      }
  };
  fetch(begin);
  const Rotation<HEAD> rotation(turns, position);
  await_earlier_kernel();

  constexpr int NEW_KEY = HEADS, NEW_VALUE = HEADS + 1;
  __shared__ __align__(16) Run<T, HEAD> new_lds[HEADS + 2];
  for (int at = threadIdx.x / 32; at < HEADS + 2; at += GROUPS) {
    const T* from =
        at < HEADS ? q + (first_head + at) * HEAD : (at == NEW_KEY ? k : v) + kv_head * HEAD;
    const T* gain = at < HEADS ? q_gain : at == NEW_KEY ? k_gain : nullptr;
    rotation.apply(from, new_lds[at].at, at != NEW_VALUE, gain, eps);
  }
  __syncthreads();  // every team reads the queries
  if (blockIdx.y == 0 && first_head % group == 0)
    for (int i = threadIdx.x; i < HEAD; i += THREADS) {
      keys[Index(position) * HEAD + i] = new_lds[NEW_KEY].at[i];
      values[Index(position) * HEAD + i] = new_lds[NEW_VALUE].at[i];
    }
  const auto new_run = [&](int which, int run) {
    return load_run<WIDTH>(new_lds[which].at + column(run), column(run) < HEAD);
  };

  float sums[HEADS][RUNS][WIDTH] = {}, peaks[HEADS], totals[HEADS] = {};
#pragma unroll
  for (float& peak : peaks) peak = NO_PEAK;
#pragma unroll 1
  for (int first = begin; first < end; first += ROUND) {
#pragma unroll
    for (int i = 0; i < KEYS; ++i)
      if (first + i * TEAMS + team == position)
#pragma unroll
        for (int run = 0; run < RUNS; ++run)
          key_runs[i][run] = new_run(NEW_KEY, run), value_runs[i][run] = new_run(NEW_VALUE, run);
#pragma unroll
    for (int head = 0; head < HEADS; ++head) {
      float scores[KEYS] = {}, peak = peaks[head];
#pragma unroll
      for (int run = 0; run < RUNS; ++run) {
        const Run<T, WIDTH> query = new_run(head, run);
#pragma unroll
        for (int i = 0; i < KEYS; ++i)
#pragma unroll
          for (int j = 0; j < WIDTH; ++j)
            scores[i] += widen(query.at[j]) * key_runs[i][run][j];
      }
#pragma unroll
      for (int i = 0; i < KEYS; ++i) {
        const float score = lanes_sum<LANES>(scores[i]) * (scale * 1.44269504f);
        scores[i] = first + i * TEAMS + team < end ? score : minus_infinity();
        peak = fmaxf(peak, scores[i]);
      }
      // A whole group of 32 keeps one peak, so that its teams' sums can simply be added.
#pragma unroll
      for (int distance = LANES; distance < 32; distance *= 2)
        peak = fmaxf(peak, exchange(peak, distance));
      const float shrink = quick_exp2(peaks[head] - peak);
      peaks[head] = peak, totals[head] *= shrink;
#pragma unroll
      for (int i = 0; i < KEYS; ++i) totals[head] += scores[i] = quick_exp2(scores[i] - peak);
#pragma unroll
      for (int run = 0; run < RUNS; ++run)
#pragma unroll
        for (int j = 0; j < WIDTH; ++j) {
          float& sum = sums[head][run][j];
          sum *= shrink;
#pragma unroll
          for (int i = 0; i < KEYS; ++i) sum += scores[i] * value_runs[i][run][j];
        }
    }
    if (first + ROUND < end) fetch(first + ROUND);
  }

  const auto across_teams = [](float value) {
#pragma unroll
    for (int distance = LANES; distance < 32; distance *= 2) value += exchange(value, distance);
    return value;
  };
  __shared__ Part<HEAD> parts_lds[HEADS][GROUPS];
#pragma unroll
  for (int head = 0; head < HEADS; ++head) {
    Part<HEAD>& part = parts_lds[head][threadIdx.x / 32];
    const float total = across_teams(totals[head]);
    if (threadIdx.x % 32 == 0) part.peak = peaks[head], part.total = total;
#pragma unroll
    for (int run = 0; run < RUNS; ++run)
#pragma unroll
      for (int j = 0; j < WIDTH; ++j) {
        const float sum = across_teams(sums[head][run][j]);
        if (threadIdx.x % 32 < LANES && column(run) < HEAD) part.sums[column(run) + j] = sum;
      }
  }
  __syncthreads();  // each element's thread reads every group's part

  out += first_head * HEAD, parts += Index(first_head) * gridDim.y;
  for (int at = threadIdx.x; at < HEADS * HEAD; at += THREADS) {
    const Joined joined(parts_lds[at / HEAD], GROUPS, at % HEAD);
    if (splits == 1) out[at] = narrow<T>(joined.sum / joined.total);
    else joined.store(parts[at / HEAD * gridDim.y + blockIdx.y], at % HEAD);
  }
  if (splits == 1 || !arrives_last(arrivals + first_head, splits)) return;
  for (int at = threadIdx.x; at < HEADS * HEAD; at += THREADS) {
    const Joined joined(parts + at / HEAD * gridDim.y, splits, at % HEAD);
    out[at] = narrow<T>(joined.sum / joined.total);
  }
}
