// A block takes its queries past tiles of keys in LDS, with a running softmax. Heads of up to 256.
// It leaves the matrix cores idle: `lanewise bench attention` shows the steps from here.
#include <hip/hip_bf16.h>
#include <hip/hip_runtime.h>

#define THREADS 256  // tune: 64..512
#define BLOCK_KEYS 16  // tune: 8, 16

using bf16 = __hip_bfloat16;
constexpr int OWN = 16;  // of a head's elements, for each of the LANES that share a query

template <int LANES>
__global__ void __launch_bounds__(THREADS)
    attention(const bf16* q, const bf16* k, const bf16* v, bf16* out, int length, int size,
              bool causal) {
  constexpr int QUERIES = THREADS / LANES, PADDED = LANES * OWN;
  __shared__ float k_lds[BLOCK_KEYS][PADDED], v_lds[BLOCK_KEYS][PADDED];
  const size_t start = size_t(blockIdx.y) * length * size;
  const int top = blockIdx.x * QUERIES, row = top + threadIdx.x / LANES, lane = threadIdx.x % LANES;
  const int seen = causal ? row + 1 : length, end = causal ? min(top + QUERIES, length) : length;

  float query[OWN], sums[OWN] = {}, peak = -INFINITY, total = 0.0f;
#pragma unroll
  for (int i = 0; i < OWN; ++i) {
    const int d = i * LANES + lane;
    query[i] = row < length && d < size ? float(q[start + row * size + d]) * rsqrtf(size) : 0.0f;
  }
  for (int first = 0; first < end; first += BLOCK_KEYS) {
    for (int at = threadIdx.x; at < BLOCK_KEYS * PADDED; at += THREADS) {
      const int key = at / PADDED, d = at % PADDED;
      const bool inside = first + key < length && d < size;
      k_lds[key][d] = inside ? float(k[start + (first + key) * size + d]) : 0.0f;
      v_lds[key][d] = inside ? float(v[start + (first + key) * size + d]) : 0.0f;
    }
    __syncthreads();  // each query reads what all threads wrote
    for (int key = 0; key < BLOCK_KEYS; ++key) {
      float score = 0.0f;
      for (int i = 0; i < OWN; ++i) score += query[i] * k_lds[key][i * LANES + lane];
      for (int step = LANES / 2; step > 0; step /= 2) score += __shfl_xor(score, step, LANES);
      if (first + key < seen) {
        const float risen = fmaxf(peak, score);
        const float shrink = __expf(peak - risen), weight = __expf(score - risen);
        peak = risen, total = total * shrink + weight;
        for (int i = 0; i < OWN; ++i)
          sums[i] = sums[i] * shrink + weight * v_lds[key][i * LANES + lane];
      }
    }
    __syncthreads();  // the next round overwrites what others may still be reading
  }
#pragma unroll
  for (int i = 0; i < OWN; ++i) {
    const int d = i * LANES + lane;
    if (row < length && d < size) out[start + row * size + d] = __float2bfloat16(sums[i] / total);
  }
}

extern "C" void solve(const bf16* q, const bf16* k, const bf16* v, bf16* out, int batch, int heads,
                      int length, int head_size, bool causal) {
  const int lanes = head_size <= 32 ? 2 : head_size <= 128 ? 8 : 16, queries = THREADS / lanes;
  const auto kernel = lanes == 2 ? attention<2> : lanes == 8 ? attention<8> : attention<16>;
  const dim3 grid((length + queries - 1) / queries, batch * heads);
  kernel<<<grid, THREADS>>>(q, k, v, out, length, head_size, causal);
}
