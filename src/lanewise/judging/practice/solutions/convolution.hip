// A thread makes one pixel of many filters, so each pixel that it loads serves them all.
// The weights wait in LDS, where all lanes read the same ones.
#include <hip/hip_runtime.h>

#define THREADS 128  // tune: 64..512
#define BLOCK_FILTERS 32  // tune: 8..64
#define BLOCK_CHANNELS 8  // tune: 2..16

__global__ void __launch_bounds__(THREADS)
    convolution(const float* image, const float* weight, float* out, int channels, int filters,
                int height, int width) {
  alignas(16) __shared__ float weight_lds[BLOCK_CHANNELS * 9][BLOCK_FILTERS];
  const int pixels = height * width, pixel = blockIdx.x * THREADS + threadIdx.x;
  const int first_filter = blockIdx.y * BLOCK_FILTERS, row = pixel / width, column = pixel % width;
  image += size_t(blockIdx.z) * channels * pixels, out += size_t(blockIdx.z) * filters * pixels;

  float sums[BLOCK_FILTERS] = {};
  for (int first = 0; first < channels; first += BLOCK_CHANNELS) {
    const int count = min(channels - first, BLOCK_CHANNELS);
    for (int i = threadIdx.x; i < count * 9 * BLOCK_FILTERS; i += THREADS) {
      const int tap = i / BLOCK_FILTERS, f = first_filter + i % BLOCK_FILTERS;
      weight_lds[tap][i % BLOCK_FILTERS] =
          f < filters ? weight[(f * channels + first) * 9 + tap] : 0.0f;
    }
    __syncthreads();  // each thread reads what others wrote
    for (int c = 0; c < count; ++c) {
#pragma unroll
      for (int tap = 0; tap < 9; ++tap) {
        const int y = row + tap / 3 - 1, x = column + tap % 3 - 1;
        const bool inside = y >= 0 && y < height && x >= 0 && x < width;
        const float value = inside ? image[(first + c) * pixels + y * width + x] : 0.0f;
#pragma unroll
        for (int f = 0; f < BLOCK_FILTERS; ++f) sums[f] += value * weight_lds[c * 9 + tap][f];
      }
    }
    __syncthreads();  // the next round overwrites what others may still be reading
  }
#pragma unroll
  for (int f = 0; f < BLOCK_FILTERS; ++f)
    if (pixel < pixels && first_filter + f < filters)
      out[(first_filter + f) * pixels + pixel] = sums[f];
}

extern "C" void solve(const float* image, const float* weight, float* out, int batch, int channels,
                      int filters, int height, int width) {
  const dim3 grid((height * width + THREADS - 1) / THREADS,
                  (filters + BLOCK_FILTERS - 1) / BLOCK_FILTERS, batch);
  convolution<<<grid, THREADS>>>(image, weight, out, channels, filters, height, width);
}
