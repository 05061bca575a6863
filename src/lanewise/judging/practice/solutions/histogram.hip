// A block counts its share in LDS, and then makes one global atomic addition for each bin.
#include <hip/hip_runtime.h>

#define THREADS 256  // tune: 64..1024
#define MAX_BLOCKS 1024  // tune: 256..4096

constexpr int BINS = 256;

__global__ void histogram(const int* __restrict__ values, int* counts, size_t n) {
  __shared__ int counts_lds[BINS];
  for (int bin = threadIdx.x; bin < BINS; bin += THREADS) counts_lds[bin] = 0;
  __syncthreads();  // a thread may count in any bin
#pragma unroll 8
  for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < n; i += gridDim.x * THREADS)
    atomicAdd(&counts_lds[values[i]], 1);
  __syncthreads();  // other threads may still be counting
  for (int bin = threadIdx.x; bin < BINS; bin += THREADS) atomicAdd(&counts[bin], counts_lds[bin]);
}

extern "C" void solve(const int* values, int* counts, size_t n) {
  const size_t wanted = (n + 16 * THREADS - 1) / (16 * THREADS);
  (void)hipMemsetAsync(counts, 0, BINS * sizeof(int));
  histogram<<<wanted < MAX_BLOCKS ? wanted : MAX_BLOCKS, THREADS>>>(values, counts, n);
}
