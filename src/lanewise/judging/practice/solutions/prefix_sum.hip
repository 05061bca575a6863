// Sum each chunk, and then scan each chunk from the sum of those before it.
// x is read twice, so this reaches two thirds of the limit at most.
#include <hip/hip_runtime.h>

#define THREADS 256  // tune: 64..1024
#define ITEMS 4  // tune: 1..16
#define MAX_CHUNKS 1024  // tune: 256..4096

__device__ float chunk_sums[MAX_CHUNKS];

struct Scan {
  float before, total;  // the sums of the values of the earlier threads, and of all
};

__device__ Scan scan_block(float value) {
  __shared__ float waves_lds[THREADS / 32];
  const int lane = threadIdx.x % 32;
  for (int step = 1; step < 32; step *= 2) {
    const float earlier = __shfl_up(value, step, 32);
    if (lane >= step) value += earlier;
  }
  const float previous = __shfl_up(value, 1, 32);
  if (lane == 31) waves_lds[threadIdx.x / 32] = value;
  __syncthreads();  // every thread needs every wave's sum
  Scan scan = {lane > 0 ? previous : 0.0f, 0.0f};
  for (int wave = 0; wave < THREADS / 32; ++wave) {
    if (wave < threadIdx.x / 32) scan.before += waves_lds[wave];
    scan.total += waves_lds[wave];
  }
  __syncthreads();  // the next call overwrites what others may still be reading
  return scan;
}

__device__ float block_sum(const float* x, size_t first, size_t end) {
  float sum = 0.0f;
#pragma unroll 8
  for (size_t i = first + threadIdx.x; i < end; i += THREADS) sum += x[i];
  return scan_block(sum).total;
}

__global__ void sum_chunk(const float* x, size_t n, size_t chunk) {
  const size_t start = blockIdx.x * chunk;
  const float sum = block_sum(x, start, start + chunk < n ? start + chunk : n);
  if (threadIdx.x == 0) chunk_sums[blockIdx.x] = sum;
}

__global__ void scan_chunk(const float* x, float* out, size_t n, size_t chunk) {
  float carry = block_sum(chunk_sums, 0, blockIdx.x);
  for (size_t done = 0; done < chunk; done += THREADS * ITEMS) {
    const size_t first = blockIdx.x * chunk + done + threadIdx.x * ITEMS;
    float sums[ITEMS], sum = 0.0f;
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) {
      if (first + item < n) sum += x[first + item];
      sums[item] = sum;
    }
    const Scan scan = scan_block(sum);
#pragma unroll
    for (int item = 0; item < ITEMS; ++item)
      if (first + item < n) out[first + item] = carry + (scan.before + sums[item]);
    carry += scan.total;
  }
}

extern "C" void solve(const float* x, float* out, size_t n) {
  constexpr size_t TILE = THREADS * ITEMS;
  const size_t chunk = (n + MAX_CHUNKS * TILE - 1) / (MAX_CHUNKS * TILE) * TILE;
  const int chunks = (n + chunk - 1) / chunk;
  sum_chunk<<<chunks, THREADS>>>(x, n, chunk);
  scan_chunk<<<chunks, THREADS>>>(x, out, n, chunk);
}
