// Operators that sum a row up and then scale it, such as softmax and RMSNorm.
//
// A team of threads shares a row, and each thread holds its share in registers. An operator is a
// struct with:
//   Summary, nothing()                  what a part of a row comes to, and the same for no part
//   summarize(share)                    the summary of one thread's share
//   merge(a, b), across<N>(own)         of two parts, and of the parts of N neighbouring lanes
//   term(x, whole) * scale(whole, rows) the result for x, from the summary of its row
//   padding(), WEIGHTED                 an x that adds nothing; whether columns have weights
#pragma once

#include "reduce.h"
#include "row_packs.h"
#include "walk.h"

// `Problem` in rowwise/problem.py packs this struct. The output is dense.
template <int RANK> struct Rows {
  Index count, columns;
  float eps, per_column;  // 1 / columns
  Walk<RANK> starts;      // of the input's rows
};

// One thread's share of a row: PACKS packs and LOOSE single elements.
//
// Packs follow the output's 16-byte boundaries, and the elements before the first pack and after
// the last are loose. With no LOOSE, every array must be aligned in every row. SHIFTED says that
// the input's boundaries are not the output's.
template <class Operator, class T, int GROUP, int PACKS, int LOOSE, bool SHIFTED> class Share {
 public:
  static constexpr int LANES = GROUP, SIZE = Pack<T>::SIZE, PACKED = PACKS * SIZE;

  // A team's threads are its members. Each group of LANES takes one stretch of the row. All loads
  // are asked for before any is used, and a team beyond the last row holds only padding.
  template <int RANK>
  __device__ Share(const T* x, const T* weight, T* all_out, const Rows<RANK>& rows, Index row,
                   Index member)
      : weight(weight), out(all_out + row * rows.columns), member(member) {
    columns = row < rows.count ? rows.columns : 0;
    x += rows.starts.offset(row);
    if (LOOSE) head = (16 - bytes_off(out)) % 16 / sizeof(T) + MARGIN;
    if (columns > head + MARGIN) packed = (columns - head - MARGIN) & -SIZE;
    first = ((member - lane()) * PACKS + lane()) * SIZE;
    ahead = packed <= first ? 0 : packed - first < PACKS * STEP ? packed - first : PACKS * STEP;
    first += head;

    Fetch<T, SHIFTED> fetches[PACKS];
#pragma unroll
    for (int k = 0; k < PACKS; ++k)
      fetches[k].start(x + first + k * STEP, has_pack(k), Operator::padding());
#pragma unroll
    for (int k = 0; k < LOOSE; ++k) {
      const Index column = loose_column(k);
      loose[k] = narrow<T>(Operator::padding()), loose_weights[k] = narrow<T>(1);
      if (column < columns) loose[k] = x[column];
      if (column < columns && has_weights()) loose_weights[k] = weight[column];
    }
    if (WEIGHS_EARLY) fetch_weights(0);
#pragma unroll
    for (int k = 0; k < PACKS; ++k) packs[k] = fetches[k].cut(x + first);
  }

  template <class VisitPack, class Visit>
  __device__ void each(VisitPack visit_pack, Visit visit_loose) const {
#pragma unroll
    for (int k = 0; k < PACKS; ++k) visit_pack(packs[k]);
#pragma unroll
    for (int k = 0; k < LOOSE; ++k) visit_loose(widen(loose[k]));
  }

  template <class Visit> __device__ void each(Visit visit) const {
    const auto visit_pack = [&](PackBits bits) {
#pragma unroll
      for (int i = 0; i < SIZE; ++i) visit(element<T>(bits, i));
    };
    each(visit_pack, visit);
  }

  template <int RANK>
  __device__ void finish(typename Operator::Summary whole, const Rows<RANK>& rows) {
    const float scale = Operator::scale(whole, rows);
    // The compiler would keep the floats of the first pass, in twice the registers that the packs
    // take. A zero that it cannot see through makes it unpack them again.
    const unsigned zero = sizeof(T) == 2 && Operator::WEIGHTED ? rows.columns >> 62 : 0;
#pragma unroll
    for (int k = 0; k < PACKS; ++k) {
      if (!WEIGHS_EARLY && k % BATCH == 0) fetch_weights(k);
      const PackBits by = weights[k % BATCH].cut(weight + first), held = packs[k];
      const PackBits bits = {held.x ^ zero, held.y ^ zero, held.z ^ zero, held.w ^ zero};
      Pack<T> results;
#pragma unroll
      for (int i = 0; i < SIZE; ++i) {
        const float scaled = Operator::term(element<T>(bits, i), whole) * scale;
        results.at[i] = narrow<T>(Operator::WEIGHTED ? scaled * element<T>(by, i) : scaled);
      }
      if (has_pack(k)) store_whole(out + first + k * STEP, results);
    }
#pragma unroll
    for (int k = 0; k < LOOSE; ++k) {
      const float result = Operator::term(widen(loose[k]), whole) * scale * widen(loose_weights[k]);
      if (loose_column(k) < columns) out[loose_column(k)] = narrow<T>(result);
    }
  }

 private:
  static constexpr int STEP = LANES * SIZE;
  // A load astride two packs reads beyond its own elements, so it stays a pack away from the ends.
  static constexpr int MARGIN = LOOSE && (SHIFTED || Operator::WEIGHTED) ? SIZE : 0;
  // A few weights travel with the row, and cost no wait. More would cost too many registers.
  static constexpr bool WEIGHS_EARLY = PACKS <= 2;
  static constexpr int BATCH = WEIGHS_EARLY ? PACKS : LOOSE || PACKS > 4 ? 2 : 4;

  PackBits packs[PACKS];
  Fetch<T, (LOOSE > 0)> weights[BATCH];
  T loose[LOOSE ? LOOSE : 1], loose_weights[LOOSE ? LOOSE : 1];
  const T* weight;
  T* out;
  Index member, columns;
  Index head = 0, packed = 0;  // the elements before the row's packs, and those in them
  Index first;                 // the column of this thread's first pack
  int ahead;                   // the packed elements from there on, as far as this thread cares

  __device__ unsigned lane() const { return member & (LANES - 1); }
  __device__ bool has_pack(int k) const { return k * STEP < ahead; }
  __device__ bool has_weights() const { return Operator::WEIGHTED && weight; }

  __device__ Index loose_column(int k) const {
    const Index nth = (member - lane()) * LOOSE + k * LANES + lane();
    return nth < head ? nth : nth + packed;
  }

  __device__ void fetch_weights(int from) {
#pragma unroll
    for (int k = from; k < from + BATCH; ++k)
      weights[k - from].start(weight + first + k * STEP, has_weights() && has_pack(k), 1);
  }
};

// Every lane gets the summary of all `count` parts. Here and below, a wave of 64 acts as two of 32.
template <class Operator, int MOST>
__device__ inline auto gather(const typename Operator::Summary* parts, int count) {
  const int lane = threadIdx.x % 32;
  auto summary = lane < count ? parts[lane] : Operator::nothing();
#pragma unroll 1
  for (int at = lane + 32; MOST > 32 && at < count; at += 32)
    summary = Operator::merge(summary, parts[at]);
  return Operator::template across<32>(summary);
}

// Every thread gets the summary of its team, which is the threads with its threadIdx.y.
template <class Operator, int LANES>
__device__ inline auto across_team(typename Operator::Summary own) {
  const auto of_wave = Operator::template across<LANES>(own);
  if (LANES < 32 || blockDim.x == 32) return of_wave;
  __shared__ typename Operator::Summary waves_lds[32];
  const int waves = blockDim.x / 32, first_wave = threadIdx.y * waves;
  if (threadIdx.x % 32 == 0) waves_lds[first_wave + threadIdx.x / 32] = of_wave;
  __syncthreads();  // every wave reads what its team's other waves wrote
  return gather<Operator, 32>(waves_lds + first_wave, waves);
}
