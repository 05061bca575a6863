// Attention on the matrix cores. It is rung 07 for any tile, with grouped heads and split keys.
//
// The rows of a block are pairs of a query and one of the heads that share a head of keys. So in
// decoding, where each head has one query, the group still reads its keys and values only once.
// Block (x, y) takes the y-th split of the keys. If there are several, merge.hip joins them.

#include "online.h"
#include "staging.h"

// HEAD is the head size, rounded up. A wave takes TILES x 16 rows, and KEYS keys at a time.
template <class T, int HEAD, int WAVES, int TILES, int KEYS>
__global__ void __launch_bounds__(WAVES * WAVE)
    attention(const T* q, const T* k, const T* v, T* out, float* partials, Problem problem) {
  constexpr int THREADS = WAVES * WAVE, BLOCK_ROWS = WAVES * TILES * SIDE, PACK = Pack<T>::SIZE;
  constexpr int STRIDE = HEAD + ROW_PADDING, V_STRIDE = TURNS_TILES ? KEYS + ROW_PADDING : STRIDE;
  T* const q_lds = dynamic_lds<T>();
  T *const k_lds = q_lds + BLOCK_ROWS * STRIDE, *const v_lds = k_lds + KEYS * STRIDE;

  // Under a causal mask the last rows have the most work, so they start first.
  const int group = problem.group, head_size = problem.head_size;
  const int rows = problem.q_length * group;
  const unsigned row_blocks = (rows + BLOCK_ROWS - 1) / BLOCK_ROWS, pair = blockIdx.x / row_blocks;
  const int batch = pair / problem.kv_heads, kv_head = pair % problem.kv_heads;
  const int first_row = (row_blocks - 1 - blockIdx.x % row_blocks) * BLOCK_ROWS;
  const int wave_row = first_row + wave_in_block() * TILES * SIDE;
  const int first_key = blockIdx.y * problem.keys_per_split;
  const int end_key = min(first_key + problem.keys_per_split,
                          problem.keys_seen((first_row + BLOCK_ROWS - 1) / group));

  const auto window = [&](const T* x, Strides at) {
    const T* corner = x + batch * at.batch + kv_head * at.head + first_key * at.row;
    return Window<T>{corner, at.row, end_key - first_key, head_size};
  };
  TileCopy<T, THREADS, KEYS, HEAD, STRIDE> k_copy(window(k, problem.k));
  TileCopy<T, THREADS, KEYS, HEAD, V_STRIDE, TURNS_TILES> v_copy(window(v, problem.v));
  k_copy.copy_down(k_lds);

#pragma unroll 4
  for (int at = threadIdx.x; at < BLOCK_ROWS * HEAD / PACK; at += THREADS) {
    const int row = first_row + at / (HEAD / PACK), column = at % (HEAD / PACK) * PACK;
    const Index head = kv_head * group + row % group, query = row / group;
    Run<T, PACK> run = load_run<PACK>(
        q + batch * problem.q.batch + head * problem.q.head + query * problem.q.row + column,
        row < rows && column < head_size);
    if (problem.sign != 1.0f)
#pragma unroll
      for (int i = 0; i < PACK; ++i) run.at[i] = narrow<T>(widen(run.at[i]) * problem.sign);
    store_run(q_lds + (row - first_row) * STRIDE + column, run);
  }

  Attended<HEAD> attended[TILES];
#pragma unroll
  for (int tile = 0; tile < TILES; ++tile)
    attended[tile] = Attended<HEAD>(problem, wave_row + tile * SIDE, group);
  const int seen_by_all = problem.keys_seen(wave_row / group);
  const int seen_by_any =
      wave_row < rows ? problem.keys_seen((wave_row + TILES * SIDE - 1) / group) : 0;

#pragma unroll 1
  for (int key = first_key; key < end_key; key += KEYS) {
    await_tiles<0>();
    __syncthreads();  // the keys are whole, and the values before them have been read
    v_copy.start(v_lds);
    Fragment<T> weights[TILES][KEYS / SIDE];
    if (key < seen_by_any) {
      Sums scores[TILES][KEYS / SIDE] = {};
#pragma unroll
      for (int d = 0; d < HEAD; d += SIDE)
        multiply_tiles<true, true>(scores, q_lds + (wave_row - first_row) * STRIDE + d, STRIDE,
                                   k_lds + d, STRIDE);
#pragma unroll
      for (int tile = 0; tile < TILES; ++tile) {
        if (key + KEYS > seen_by_all) attended[tile].mask(scores[tile], key);
        attended[tile].weigh(scores[tile], problem);
#pragma unroll
        for (int part = 0; part < KEYS / SIDE; ++part)
          weights[tile][part] = as_left<T>(scores[tile][part]);
      }
    }
    v_copy.finish_down(v_lds);

    await_tiles<0>();
    __syncthreads();  // the values are whole, and the keys have been read
    k_copy.start(k_lds);
    if (key < seen_by_any) {
#pragma unroll
      for (int part = 0; part < KEYS / SIDE; ++part)
#pragma unroll
        for (int d = 0; d < HEAD; d += SIDE) {
          const int at = TURNS_TILES ? d * V_STRIDE + part * SIDE : part * SIDE * V_STRIDE + d;
          const auto v_frag = load_fragment<RIGHT, TURNS_TILES>(v_lds + at, V_STRIDE);
#pragma unroll
          for (int tile = 0; tile < TILES; ++tile)
            multiply_add(attended[tile].values[d / SIDE], weights[tile][part], v_frag);
          if (d / SIDE % 2) hold_back_reads();
        }
    }
    k_copy.finish_down(k_lds);
  }

#pragma unroll
  for (int tile = 0; tile < TILES; ++tile)
#pragma unroll
    for (int i = 0; i < Sums::ROWS; ++i) {
      const float total = Sums::row_sum(attended[tile].totals[i]);
      const int row = wave_row + tile * SIDE + Sums::row(i);
      if (row >= rows) continue;
      const Index out_row = (Index(pair) * group + row % group) * problem.q_length + row / group;
      if (gridDim.y == 1) {
        attended[tile].store(out + out_row * head_size, i, inverse(total), head_size);
        continue;
      }
      float* const partial = problem.partial(partials, out_row, blockIdx.y, gridDim.y);
      attended[tile].store(partial, i, 1.0f, head_size);
      if (Sums::column(0) == 0)
        store_run(partial + head_size, Run<float, 2>{attended[tile].peaks[i], total});
    }
}
