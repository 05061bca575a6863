// One wave's products for one step of 32 bytes along the channels, over all the taps of a filter.
//
// The matrix cores want neighbouring channels of one tap, but torch keeps a channel's taps
// together. Reordering the weights in memory would be a second copy of them. So a lane reads all
// the taps of its few channels, which are neighbours, and sorts them in its registers.
#pragma once

#include "fragments.h"

template <class T> constexpr int STEP = 32 / sizeof(T);

// AMD's compiler would move all of a step's reads to its start, and spill to make room for them.
__device__ inline void keep_order() {
#ifdef __AMDGCN__
  __builtin_amdgcn_sched_barrier(0);
#endif
}

// Some filters in LDS, one to a row, from the step's first channel on.
template <class T, int TAPS, bool TAPS_INNERMOST> struct Filters {
  const T* corner;
  int stride, tap_stride;  // the second only where the taps are not innermost

  __device__ const T* at(int filter, int channel, int tap) const {
    const int place = TAPS_INNERMOST ? channel * TAPS + tap : tap * tap_stride + channel;
    return corner + filter * stride + place;
  }
  __device__ Filters from(int filter, int channel) const {
    return {at(filter, channel, 0), stride, tap_stride};
  }
};

// Each tap's fragment of the sixteen filters from `first` on.
template <class T, int TAPS, bool TAPS_INNERMOST>
__device__ inline Run<Fragment<T>, TAPS> load_taps(const Filters<T, TAPS, TAPS_INNERMOST>& filters,
                                                   int first) {
  if constexpr (!TAPS_INNERMOST) {
    Run<Fragment<T>, TAPS> fragments;
#pragma unroll
    for (int tap = 0; tap < TAPS; ++tap)
      fragments.at[tap] = load_fragment<RIGHT, true>(filters.at(first, 0, tap), filters.stride);
    return fragments;
  } else {
    const int lane = lane_in_wave();
#ifdef FRAGMENTS_NVIDIA
    constexpr int WIDTH = 2;
    const auto start = [&](int part) {
      return filters.at(first + lane / 4 + part / 2 * 8, lane % 4 * 2 + part % 2 * 8, 0);
    };
#else
    constexpr int WIDTH = FRAGMENT_SIZE < 8 ? FRAGMENT_SIZE : 8;
    const auto start = [&](int part) {
      return filters.at(first + lane % SIDE, lane / SIDE * FRAGMENT_SIZE % SIDE + part * WIDTH, 0);
    };
#endif
    Run<Run<unsigned, FRAGMENT_SIZE / 2>, TAPS> sorted;
#pragma unroll
    for (int part = 0; part < FRAGMENT_SIZE / WIDTH; ++part) {
      Run<Run<T, WIDTH>, TAPS> runs;
#pragma unroll
      for (int i = 0; i < TAPS; ++i) runs.at[i] = load_run<WIDTH>(start(part) + i * WIDTH);
      const auto words = same_bits<Run<unsigned, WIDTH * TAPS / 2>>(runs);
#pragma unroll
      for (int tap = 0; tap < TAPS; ++tap)
#pragma unroll
        for (int pair = 0; pair < WIDTH / 2; ++pair) {
          const int low = 2 * pair * TAPS + tap, high = low + TAPS;
          sorted.at[tap].at[part * WIDTH / 2 + pair] = __byte_perm(
              words.at[low / 2], words.at[high / 2], 0x5410 + low % 2 * 0x22 + high % 2 * 0x2200);
        }
    }
    return same_bits<Run<Fragment<T>, TAPS>>(sorted);
  }
}

// `pixels[i] + taps[tap]` is this lane's pixel of the i-th sixteen, as that tap sees it. ROUNDS
// lets NVIDIA's chips round floats to TF32, as cuDNN does unless it is told not to.
template <bool ROUNDS, class T, int M, int N, int TAPS, bool TAPS_INNERMOST>
__device__ inline void multiply_step(Sums (&sums)[M][N], const T* const (&pixels)[M],
                                     const int (&taps)[TAPS],
                                     const Filters<T, TAPS, TAPS_INNERMOST>& filters) {
  constexpr int AT_ONCE = FRAGMENT_SIZE * TAPS > 72 ? 1 : N;  // for RDNA 3's larger fragments
#pragma unroll
  for (int first = 0; first < N; first += AT_ONCE) {
    Run<Fragment<T>, TAPS> rights[AT_ONCE];
#pragma unroll
    for (int j = 0; j < AT_ONCE; ++j) {
      rights[j] = load_taps(filters, (first + j) * SIDE);
      keep_order();
    }
#pragma unroll
    for (int tap = 0; tap < TAPS; ++tap) {
#pragma unroll
      for (int i = 0; i < M; ++i) {
        const Fragment<T> left = load_fragment<LEFT, true>(pixels[i] + taps[tap], 0);
#pragma unroll
        for (int j = 0; j < AT_ONCE; ++j) multiply_add(sums[i][first + j], left, rights[j].at[tap]);
      }
      if (tap % 3 == 2) keep_order();
    }
  }
}

#ifdef FRAGMENTS_NVIDIA

// A fragment of floats as the sum of two in TF32, which has eleven bits.
struct SplitFragment {
  unsigned high[4], low[4];

  __device__ void set(int i, float value) {
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(high[i]) : "f"(value));
    low[i] = __float_as_uint(value - __uint_as_float(high[i]));
  }
};

__device__ inline void multiply_add_tf32(Sums& sums, const unsigned (&a)[4],
                                         const unsigned (&b)[4]) {
#pragma unroll
  for (int j = 0; j < 4; j += 2)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums.at[0][j]), "+f"(sums.at[0][j + 1]), "+f"(sums.at[1][j]),
          "+f"(sums.at[1][j + 1])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[j]), "r"(b[j + 1]));
}

template <bool ROUNDS, int M, int N, int TAPS, bool TAPS_INNERMOST>
__device__ inline void multiply_step(Sums (&sums)[M][N], const float* const (&pixels)[M],
                                     const int (&taps)[TAPS],
                                     const Filters<float, TAPS, TAPS_INNERMOST>& filters) {
  const int lane = lane_in_wave();
#pragma unroll
  for (int tap = 0; tap < TAPS; ++tap) {
    SplitFragment left, rights[N];
#pragma unroll
    for (int j = 0; j < N; ++j)
#pragma unroll
      for (int r = 0; r < 4; ++r)
        rights[j].set(r, *filters.at(j * SIDE + lane / 4 + r / 2 * 8, lane % 4 + r % 2 * 4, tap));
#pragma unroll
    for (int i = 0; i < M; ++i) {
      // Read as pairs of halves, the floats land just where this instruction wants them.
      const auto halves = reinterpret_cast<const __half*>(pixels[i] + taps[tap]);
      const auto floats = same_bits<Run<float, 4>>(load_fragment<LEFT, true>(halves, 0));
#pragma unroll
      for (int r = 0; r < 4; ++r) left.set(r, floats.at[r]);
#pragma unroll
      for (int j = 0; j < N; ++j) {
        if constexpr (ROUNDS) {
          multiply_add_tf32(sums[i][j], left.high, rights[j].high);
        } else {  // apart from the running sums, because these cores truncate what they add
          Sums part = {};
          multiply_add_tf32(part, left.low, rights[j].high);
          multiply_add_tf32(part, left.high, rights[j].low);
          multiply_add_tf32(part, left.high, rights[j].high);
#pragma unroll
          for (int r = 0; r < 8; ++r) sums[i][j].at[r / 4][r % 4] += part.at[r / 4][r % 4];
        }
      }
    }
  }
}

#else

template <bool ROUNDS, int M, int N, int TAPS, bool TAPS_INNERMOST>
__device__ inline void multiply_step(Sums (&sums)[M][N], const float* const (&pixels)[M],
                                     const int (&taps)[TAPS],
                                     const Filters<float, TAPS, TAPS_INNERMOST>& filters) {
  // A pack holds four channels of one tap, or else four neighbours among all their taps.
  constexpr int WIDTH = Pack<float>::SIZE;
#pragma unroll 1
  for (int channel = 0; channel < STEP<float>; channel += WIDTH) {
    Run<float, WIDTH> lefts[M][TAPS];
#pragma unroll
    for (int i = 0; i < M; ++i)
#pragma unroll
      for (int tap = 0; tap < TAPS; ++tap)
        lefts[i][tap] = load_run<WIDTH>(pixels[i] + taps[tap] + channel);
#pragma unroll
    for (int column = 0; column < N * Sums::COLUMNS; ++column) {
      const int j = column / Sums::COLUMNS, place = column % Sums::COLUMNS;
      const int filter = j * SIDE + Sums::column(place);
#pragma unroll
      for (int pack = 0; pack < TAPS; ++pack) {
        const auto rights =
            load_run<WIDTH>(filters.at(filter, channel, TAPS_INNERMOST ? pack * WIDTH : pack));
#pragma unroll
        for (int r = 0; r < WIDTH; ++r) {
          const int k = TAPS_INNERMOST ? (pack * WIDTH + r) / TAPS : r;
          const int tap = TAPS_INNERMOST ? (pack * WIDTH + r) % TAPS : pack;
#pragma unroll
          for (int i = 0; i < M; ++i) sums[i][j].at[0][place] += lefts[i][tap].at[k] * rights.at[r];
        }
      }
      if (TAPS > 1) keep_order();
    }
  }
}

#endif
