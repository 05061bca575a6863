// One wave's 16 x 16 x 16 product on the matrix cores, with one interface for every chip:
//
//   sums[row][column] += the sum over k of left[row][k] * right[column][k]
//
// RDNA 3 and 4 do it with WMMA, CDNA with MFMA, and NVIDIA chips from sm_80 on with mma.sync. The
// rest, and the simulated NVIDIA chips, make do with shuffles. In all of them a lane holds parts of
// only one or two rows of the sums, which is what a softmax needs. So on AMD chips, whose lanes
// each hold a column of the hardware's result, the two operands change places.
#pragma once

#include "reduce.h"
#include "runs.h"

#if defined(__GFX11__)
#define FRAGMENTS_RDNA3
#elif defined(__gfx1200__) || defined(__gfx1201__)
#define FRAGMENTS_RDNA4
#elif defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
#define FRAGMENTS_CDNA
#elif !defined(__clang__) && __CUDA_ARCH__ >= 800
#define FRAGMENTS_NVIDIA
#endif

#ifdef __GFX9__
constexpr int WAVE = 64;
#else
constexpr int WAVE = 32;
#endif

constexpr int SIDE = 16;
// Elements to add to each row of a tile in LDS, so that eight rows start in different banks.
constexpr int ROW_PADDING = 8;

// NVIDIA chips turn a fragment as they read it. AMD chips would read each element by itself, so a
// tile that does not run along k is better turned on its way into LDS.
#ifdef __AMDGCN__
constexpr bool TURNS_TILES = true;
#else
constexpr bool TURNS_TILES = false;
#endif

__device__ inline int lane_in_wave() { return threadIdx.x % WAVE; }
__device__ inline int wave_in_block() { return threadIdx.x / WAVE; }

// A lane's ROWS x COLUMNS of the sums. Its columns come in runs of RUN neighbours.
struct Sums {
#if defined(FRAGMENTS_NVIDIA)
  static constexpr int ROWS = 2, COLUMNS = 4, RUN = 2;
  static constexpr int NEAREST_IN_ROW = 1, FARTHEST_IN_ROW = 2;
  __device__ static int row(int i) { return lane_in_wave() / 4 + 8 * i; }
  __device__ static int column(int j) { return lane_in_wave() % 4 * 2 + j / 2 * 8 + j % 2; }
#else
  static constexpr int ROWS = 1, COLUMNS = SIDE * SIDE / WAVE;
  static constexpr int NEAREST_IN_ROW = SIDE, FARTHEST_IN_ROW = WAVE / 2;
  __device__ static int row(int) { return lane_in_wave() % SIDE; }
#if defined(FRAGMENTS_RDNA3)
  static constexpr int RUN = 1;
  __device__ static int column(int j) { return 2 * j + lane_in_wave() / SIDE; }
#else
  static constexpr int RUN = 4;
  __device__ static int column(int j) { return lane_in_wave() / SIDE * COLUMNS + j; }
#endif
#endif

  float at[ROWS][COLUMNS];

  // Over the lanes that hold parts of the same row. Each of them gets the result.
  __device__ static float row_max(float value) {
#pragma unroll
    for (int distance = NEAREST_IN_ROW; distance <= FARTHEST_IN_ROW; distance *= 2)
      value = fmaxf(value, exchange(value, distance));
    return value;
  }
  __device__ static float row_sum(float value) {
#pragma unroll
    for (int distance = NEAREST_IN_ROW; distance <= FARTHEST_IN_ROW; distance *= 2)
      value += exchange(value, distance);
    return value;
  }
};

// A lane's elements of one operand. RDNA 3 wants whole rows, the same in both halves of the wave.
#if defined(FRAGMENTS_RDNA3)
constexpr int FRAGMENT_SIZE = SIDE;
#else
constexpr int FRAGMENT_SIZE = SIDE * SIDE / WAVE;
#endif
template <class T> using Fragment = Run<T, FRAGMENT_SIZE>;

enum Side { LEFT, RIGHT };

// From a tile in LDS that is [16 lines][16 of k] if ALONG_K, and else [16 of k][16 lines].
template <Side WHICH, bool ALONG_K, class T>
__device__ inline Fragment<T> load_fragment(const T* lds, int stride) {
  const int lane = lane_in_wave();
#if defined(FRAGMENTS_NVIDIA)
  // Each eight lanes give the rows of one 8 x 8 quarter, in the order that mma.sync wants them.
  const int line = (WHICH == LEFT ? lane / 8 % 2 : lane / 16) * 8;
  const int k = (WHICH == LEFT ? lane / 16 : lane / 8 % 2) * 8;
  const int place = ALONG_K ? (line + lane % 8) * stride + k : (k + lane % 8) * stride + line;
  const unsigned address = __cvta_generic_to_shared(lds + place);
  uint4 words;
  if constexpr (ALONG_K)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w) : "r"(address));
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w) : "r"(address));
  return same_bits<Fragment<T>>(words);
#else
  // RDNA 4 numbers k in another order, which changes nothing as long as both operands agree.
  const int line = lane % SIDE, k = lane / SIDE * FRAGMENT_SIZE % SIDE;
  constexpr int WIDTH = !ALONG_K ? 1 : FRAGMENT_SIZE < 8 ? FRAGMENT_SIZE : 8;
  Run<Run<T, WIDTH>, FRAGMENT_SIZE / WIDTH> runs;
#pragma unroll
  for (int i = 0; i < FRAGMENT_SIZE; i += WIDTH)
    runs.at[i / WIDTH] =
        load_run<WIDTH>(lds + (ALONG_K ? line * stride + k + i : (k + i) * stride + line));
  return same_bits<Fragment<T>>(runs);
#endif
}

// The sums, rounded, as the left operand of another product: their columns become its k. A NaN
// may not survive.
template <class T> __device__ inline Fragment<T> as_left(const Sums& sums) {
  float values[FRAGMENT_SIZE];
#pragma unroll
  for (int i = 0; i < FRAGMENT_SIZE; ++i) {
#if defined(FRAGMENTS_NVIDIA)
    values[i] = sums.at[i / 2 % 2][i / 4 * 2 + i % 2];
#elif defined(FRAGMENTS_RDNA3)
    // One half of the wave has the even columns and the other the odd ones, and each needs both.
    const float mine = sums.at[0][i / 2], theirs = exchange(mine, SIDE);
    values[i] = lane_in_wave() / SIDE == i % 2 ? mine : theirs;
#else
    values[i] = sums.at[0][i];
#endif
  }
#ifdef __clang__
  // These chips round to bfloat16 in software. Leaving out ties and NaN, it is one addition.
  if constexpr (!IS_HALF<T>) {
    Fragment<unsigned short> bits;
#pragma unroll
    for (int i = 0; i < FRAGMENT_SIZE; ++i)
      bits.at[i] = (__float_as_uint(values[i]) + 0x8000) >> 16;
    return same_bits<Fragment<T>>(bits);
  }
#endif
  return narrow_run<T, FRAGMENT_SIZE>(values);
}

#if defined(FRAGMENTS_NVIDIA)

template <class T>
__device__ inline void multiply_add(Sums& sums, const Fragment<T>& left, const Fragment<T>& right) {
  const auto a = same_bits<Run<unsigned, 4>>(left), b = same_bits<Run<unsigned, 4>>(right);
#define MMA(TYPE)                                                                             \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." TYPE "." TYPE ".f32 "                          \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                       \
      : "+f"(sums.at[0][j]), "+f"(sums.at[0][j + 1]), "+f"(sums.at[1][j]),                    \
        "+f"(sums.at[1][j + 1])                                                               \
      : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[j]), "r"(b.at[j + 1]))
#pragma unroll
  for (int j = 0; j < 4; j += 2) {  // an instruction makes eight of the columns
    if constexpr (IS_HALF<T>) MMA("f16");
    else MMA("bf16");
  }
#undef MMA
}

#elif defined(FRAGMENTS_RDNA3) || defined(FRAGMENTS_RDNA4) || defined(FRAGMENTS_CDNA)

template <class T>
__device__ inline void multiply_add(Sums& sums, const Fragment<T>& left, const Fragment<T>& right) {
  using Halves = _Float16 __attribute__((ext_vector_type(FRAGMENT_SIZE)));
  using Shorts = short __attribute__((ext_vector_type(FRAGMENT_SIZE)));
  using Floats = float __attribute__((ext_vector_type(Sums::COLUMNS)));
  Floats c = same_bits<Floats>(sums);
  if constexpr (IS_HALF<T>) {
    const Halves a = same_bits<Halves>(right), b = same_bits<Halves>(left);
#if defined(FRAGMENTS_RDNA3)
    c = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c);
#elif defined(FRAGMENTS_RDNA4)
    c = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c);
#else
    c = __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0);
#endif
  } else {
    const Shorts a = same_bits<Shorts>(right), b = same_bits<Shorts>(left);
#if defined(FRAGMENTS_RDNA3)
    c = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c);
#elif defined(FRAGMENTS_RDNA4)
    c = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c);
#else
    c = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0);
#endif
  }
  sums = same_bits<Sums>(c);
}

#else

template <class T>
__device__ inline void multiply_add(Sums& sums, const Fragment<T>& left, const Fragment<T>& right) {
  using Words = Run<unsigned, FRAGMENT_SIZE / 2>;
  const Words lefts = same_bits<Words>(left), rights = same_bits<Words>(right);
#pragma unroll 1
  for (int holders = 0; holders < WAVE; holders += SIDE)
#pragma unroll
    for (int word = 0; word < FRAGMENT_SIZE / 2; ++word) {
      const auto x = same_bits<Run<T, 2>>(__shfl(lefts.at[word], holders + Sums::row(0)));
#pragma unroll
      for (int j = 0; j < Sums::COLUMNS; ++j) {
        const auto y = same_bits<Run<T, 2>>(__shfl(rights.at[word], holders + Sums::column(j)));
        sums.at[0][j] += widen(x.at[0]) * widen(y.at[0]) + widen(x.at[1]) * widen(y.at[1]);
      }
    }
}

#endif

// Stops the compiler from moving later reads of LDS up here. RDNA 3's fragments take twice the
// registers, and it would spill to make room for them.
__device__ inline void hold_back_reads() {
#if defined(FRAGMENTS_RDNA3)
  __builtin_amdgcn_sched_barrier(0);
#endif
}

// All M x N products of M fragments by N, for one step of 16 along k. Each is read from LDS once.
template <bool LEFT_ALONG_K, bool RIGHT_ALONG_K, int M, int N, class T>
__device__ inline void multiply_tiles(Sums (&sums)[M][N], const T* left_lds, int left_stride,
                                      const T* right_lds, int right_stride) {
  Fragment<T> lefts[M];
#pragma unroll
  for (int i = 0; i < M; ++i)
    lefts[i] = load_fragment<LEFT, LEFT_ALONG_K>(
        left_lds + i * SIDE * (LEFT_ALONG_K ? left_stride : 1), left_stride);
#pragma unroll
  for (int j = 0; j < N; ++j) {
    const Fragment<T> right = load_fragment<RIGHT, RIGHT_ALONG_K>(
        right_lds + j * SIDE * (RIGHT_ALONG_K ? right_stride : 1), right_stride);
#pragma unroll
    for (int i = 0; i < M; ++i) multiply_add(sums[i][j], lefts[i], right);
    if (j % 2) hold_back_reads();
  }
}
