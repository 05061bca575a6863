// The projections of a decoding step, for a few sequences, each with what surrounds it.
// Their template arguments are the element type and a `Tiling`'s numbers.

#include "activations.h"
#include "dots.h"

// q, k, v = their layers of norm(x). Each of the three starts a new block.
template <class T, int... NUMBERS>
__global__ void __launch_bounds__(Tiling<NUMBERS...>::THREADS)
    project_qkv(const T* x, const T* gain, const T* q_weight, const T* q_bias, const T* k_weight,
                const T* k_bias, const T* v_weight, const T* v_bias, T* q, T* k, T* v, int q_lines,
                int kv_lines, float eps) {
  using Tile = Tiling<NUMBERS...>;
  using Layer = Linear<T, Tile::DEPTH>;
  const int q_blocks = (q_lines + Tile::LINES - 1) / Tile::LINES;
  const int kv_blocks = (kv_lines + Tile::LINES - 1) / Tile::LINES;
  int block = blockIdx.x;
  Layer layer{q_weight, q_bias, q_lines};
  T* out = q;
  if (block >= q_blocks + kv_blocks)
    layer = Layer{v_weight, v_bias, kv_lines}, out = v, block -= q_blocks + kv_blocks;
  else if (block >= q_blocks)
    layer = Layer{k_weight, k_bias, kv_lines}, out = k, block -= q_blocks;

  const int first = block * Tile::LINES;
  Dots<T, Tile, true> dots([&](int i) { return layer.line(first + i); }, gain);
  const int line = first + Tile::line();
  const float bias = layer.bias_of(line);
  await_earlier_kernel();
  const float value = dots.with(x, eps) + bias;
  if (Tile::has_result() && line < layer.lines)
    out[Tile::sequence() * layer.lines + line] = narrow<T>(value);
}

// residual += layer(x)
template <class T, int... NUMBERS>
__global__ void __launch_bounds__(Tiling<NUMBERS...>::THREADS)
    project_add(const T* x, const T* weight, const T* biases, T* residual, int lines) {
  using Tile = Tiling<NUMBERS...>;
  const Linear<T, Tile::DEPTH> layer{weight, biases, lines};
  const int first = blockIdx.x * Tile::LINES;
  Dots<T, Tile, false> dots([&](int i) { return layer.line(first + i); });
  const int line = first + Tile::line();
  const float bias = layer.bias_of(line);
  const bool writes = Tile::has_result() && line < lines;
  T* const place = residual + Tile::sequence() * lines + line;
  await_earlier_kernel();
  const T before = load_run<1>(place, writes).at[0];
  const float value = dots.with(x) + bias;
  if (writes) *place = narrow<T>(widen(before) + value);
}

// out = silu(gate(norm(x))) * up(norm(x)). A block's lines come from the two layers in turn.
template <class T, int... NUMBERS>
__global__ void __launch_bounds__(Tiling<NUMBERS...>::THREADS)
    project_swiglu(const T* x, const T* gain, const T* gate_weight, const T* gate_bias,
                   const T* up_weight, const T* up_bias, T* out, int lines, float eps) {
  using Tile = Tiling<NUMBERS...>;
  const Linear<T, Tile::DEPTH> gate{gate_weight, gate_bias, lines}, up{up_weight, up_bias, lines};
  const int first = blockIdx.x * (Tile::LINES / 2);
  const auto start = [&](int i) {
    return i % 2 ? up.line(first + i / 2) : gate.line(first + i / 2);
  };
  Dots<T, Tile, true> dots(start, gain);
  const int line = first + Tile::line() / 2;
  const bool is_up = Tile::line() % 2;
  const float bias = is_up ? up.bias_of(line) : gate.bias_of(line);
  await_earlier_kernel();
  const float value = dots.with(x, eps) + bias, partner = exchange(value, 1);
  if (Tile::has_result() && !is_up && line < lines)
    out[Tile::sequence() * lines + line] = narrow<T>(activate<SILU>(value) * partner);
}

// logits = layer(norm(x)), which are not rounded.
template <class T, int... NUMBERS>
__global__ void __launch_bounds__(Tiling<NUMBERS...>::THREADS)
    project_logits(const T* x, const T* gain, const T* weight, const T* biases, float* logits,
                   int lines, float eps) {
  using Tile = Tiling<NUMBERS...>;
  const Linear<T, Tile::DEPTH> layer{weight, biases, lines};
  const int first = blockIdx.x * Tile::LINES;
  Dots<T, Tile, true> dots([&](int i) { return layer.line(first + i); }, gain);
  const int line = first + Tile::line();
  const float bias = layer.bias_of(line);
  await_earlier_kernel();
  const float value = dots.with(x, eps) + bias;
  if (Tile::has_result() && line < lines) logits[Tile::sequence() * lines + line] = value;
}
